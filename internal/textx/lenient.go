package textx

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var options = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// LenientJSON takes what they really send: stray bytes in text, and repeated keys.
func LenientJSON() json.Options { return options }
