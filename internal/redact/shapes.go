package redact

import (
	"regexp"
	"sync"
)

// Shapes redacts whatever looks like a credential, for text whose credentials are not all known. It guesses, and it is
// slow, so it is for messages and exports and not for what a model reads.
func Shapes(text string) string {
	for _, shape := range credentialShapes() {
		text = shape.ReplaceAllString(text, "${1}"+Mark)
	}
	return urlPassword().ReplaceAllString(text, "${1}"+Mark+"@")
}

// JWTs redacts whatever looks like a JSON Web Token.
func JWTs(text string) string { return jwt().ReplaceAllString(text, Mark) }

var jwt = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\beyJ[\w-]*\.[\w-]*\.[\w.-]*`) })

// Each shape's first group stays. None takes a quote or half an escape along, so JSON stays JSON.
var credentialShapes = sync.OnceValue(func() (shapes []*regexp.Regexp) {
	// A variable's name counts only in capitals: a next_page_token, or the name of a tls_secret, is needed to go on.
	const named = `((?:(?i:password|passwd|passphrase|api[_-]?key|secret[_-]?(?:access[_-]?)?key|client[_-]?secret|` +
		`private[_-]?key|account[_-]?key|client-key-data|(?:access|auth|refresh|session|bearer|api|bot|private)[_-]?token|\btoken)|` +
		`[A-Z0-9]_(?:TOKEN|SECRET|KEY|PASS))`
	const bare = `(?:'|\\")?)[^\s"'\\,;&\[\]{}]{8,}`
	for _, shape := range []string{
		`()-----BEGIN [A-Z ]*PRIVATE KEY-----[^"]*?-----END [A-Z ]*PRIVATE KEY-----`,
		`()\b(?:sk-[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|AIza[\w-]{35})`,
		`()\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`,
		`((?i:authorization\\*"?: *\\*"?(?:bearer|basic) ))[\w.~+/=-]{8,}`,
		`(\bBearer )[\w.~+/=-]{20,}`,
		named + `\\*" *: *\\*")[^"\\]{6,}`,
		named + ` *[:=] *` + bare,
		`(--(?:password|token|api-key) +` + bare,
		// A container's env, as JSON and as YAML.
		named + `\\*",(?:\s|\\+n)*\\*"value\\*": *\\*")[^"\\]{6,}`,
		named + `(?:\s|\\+[nr])+value: *` + bare,
		`(\b(?:Set-)?Cookie: *)[\w.-]+=[^"\\\r\n]+`,
	} {
		shapes = append(shapes, regexp.MustCompile(shape))
	}
	return shapes
})

var urlPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s/:@"\\]*:)[^\s/@"\\]+@`) })
