// Package prompttest tests agents' prompts on the real runtime, with recorded or prepared tools.
//
// [Load] reads test files and their recordings, and [Run] runs them. [Export] makes a test of a stored session.
// The formats are described in docs/prompt-tests.md.
package prompttest
