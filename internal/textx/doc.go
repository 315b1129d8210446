// Package textx holds helpers for text from people and models: cutting it, matching misspelled names, patterns, and lenient JSON.
package textx
