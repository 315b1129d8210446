// Package controllerpb holds the messages of kagent's Bootstrap, TaskStore and Memory services.
package controllerpb

//go:generate go run generate.go
