package yamlfile

import "github.com/bridle/bridle/runtime/manifest/diag"

// What is wrong in a file is said in the public terms of package diag.
type (
	Position = diag.Position
	Severity = diag.Severity
	Finding  = diag.Finding
	Findings = diag.Findings
)

// The severities of package diag.
const (
	Warning = diag.Warning
	Invalid = diag.Invalid
	Error   = diag.Error
)
