package textx

import "unicode/utf8"

// RuneStart returns the offset of the character that holds a byte, within the text's bounds. A stray byte is its own character.
func RuneStart(text string, offset int) int {
	offset = min(max(offset, 0), len(text))
	for start := offset; start < len(text) && start >= 0 && offset-start < utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) {
			return start
		}
	}
	return offset
}

// Cut returns at most limit bytes from the start of text, ending on a whole character.
func Cut(text string, limit int) string { return text[:RuneStart(text, limit)] }
