// Package textx holds helpers for text from people and models: cutting it, matching misspelled names, and lenient JSON.
package textx
