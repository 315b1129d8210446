package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A field of a client's type, in any struct that becomes an interface value, links all of the client's methods.
func TestUnusedMethodsOfClientsAreNotLinked(t *testing.T) {
	binary, err := os.ReadFile(rig.Bridle(t))
	rig.Must(t, err)
	for function, want := range map[string]bool{
		"minio-go/v7.(*Client).StatObject": true, "minio-go/v7.(*Client).ComposeObject": false,
		"bedrockruntime.(*Client).Converse": true, "bedrockruntime.(*Client).ApplyGuardrail": false,
		"genai.Models.EmbedContent": true, "genai.Models.GenerateVideos": false,
	} {
		if bytes.Contains(binary, []byte(function)) != want {
			t.Errorf("%s is linked: %v", function, !want)
		}
	}
}
