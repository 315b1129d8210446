package main

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestEveryLimitHasItsOwnVariable(t *testing.T) {
	s := &settings{}
	setFields := func() (set, all int) {
		for _, options := range []any{s.host.Limits, s.host.Providers, s.host.Bridge} {
			for _, field := range reflect.ValueOf(options).Fields() {
				if field.CanInt() {
					all++
					if !field.IsZero() {
						set++
					}
				}
			}
		}
		return set, all
	}
	for _, setting := range s.all() {
		if setting.parse("7") != nil {
			_ = setting.parse("7s") // what takes neither is no limit
		}
	}
	if set, all := setFields(); set != all {
		t.Errorf("variables set %d of %d limits: %+v", set, all, s)
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, setting := range new(settings).all() {
		if !strings.Contains(string(manual), "| `"+setting.variable+"`") {
			t.Errorf("docs/cli.md lacks %s", setting.variable)
		}
	}
}

func TestUnits(t *testing.T) {
	t.Setenv("BRIDLE_SESSION_TTL", "30d")
	t.Setenv("BRIDLE_MAX_REQUEST_BYTES", " 2MiB\n")
	s := &settings{}
	if err := s.readVariables(&pflag.FlagSet{}); err != nil || s.host.Serving.SessionTTL != 30*24*time.Hour || s.host.Serving.MaxRequestBytes != 2<<20 {
		t.Errorf("got %v and %d, %v", s.host.Serving.SessionTTL, s.host.Serving.MaxRequestBytes, err)
	}
}
