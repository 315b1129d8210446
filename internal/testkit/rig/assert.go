package rig

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Check panics if err is not nil. It is Must for code that has no test at hand, or runs on another goroutine.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Value returns value, and panics if err is not nil.
func Value[T any](value T, err error) T {
	Check(err)
	return value
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Contains fails the test unless text has every piece.
func Contains(t testing.TB, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			t.Errorf("%q is not in:\n%.4000s", piece, text)
		}
	}
}

// ErrorIs fails the test unless err is or wraps want.
func ErrorIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// ErrorContains fails the test unless err has a text with every piece.
func ErrorContains(t testing.TB, err error, pieces ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one with %q", pieces)
		return
	}
	Contains(t, err.Error(), pieces...)
}

// Eventually waits until a condition holds, and ends the test if that takes two minutes.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// Need skips the test if err says that the machine lacks something. In CI, which skips nothing, it fails it.
func Need(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI skips nothing:", err)
	} else if err != nil {
		t.Skip("SKIPPED:", err)
	}
}
