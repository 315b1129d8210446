// Package soak tests the built binary from the outside: kills at random moments, replicas, failing stores,
// memory and limits. It holds only tests, for Linux. They run at a small size by default, and at full size with
// -full, as "make soak" does. docs/reliability.md has the results.
package soak
