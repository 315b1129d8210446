package console

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestReadPipedWaitsForACommandOnly(t *testing.T) {
	for _, want := range []string{"logs\n", ""} {
		reader, writer, err := os.Pipe()
		rig.Must(t, err)
		defer reader.Close()
		defer writer.Close()
		if want != "" {
			slow := exec.CommandContext(t.Context(), "sh", "-c", "sleep 0.2; echo logs")
			slow.Stdout = writer
			rig.Must(t, slow.Start())
			defer slow.Wait() //nolint:errcheck // Its output is checked.
			writer.Close()
		}
		text, _, err := ReadPiped(reader, Patience{First: time.Millisecond, Command: time.Hour})
		rig.Must(t, err)
		rig.Equal(t, "the text", text, want)
	}
}
