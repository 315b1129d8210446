package kagent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	bootstrapVariable = "KAGENT_BOOTSTRAP_JSON"
	bundleFormat      = 1
	// bundleFile is where, below /data, kagent's runtimes keep the bundle. Sessions inherit it from the golden actor.
	bundleFile = "kagent/bootstrap/bundle.pb"
	// maxBundle bounds the config and the card together.
	maxBundle = 256 << 10

	// These leave room in the 30 s after which kagent gives up on /readyz.
	bootstrapAttempt = 3 * time.Second
	bootstrapBudget  = 20 * time.Second
)

// A descriptor names the one bundle that this process may run.
type descriptor struct {
	FormatVersion   uint32 `json:"format_version"`
	ControlPlaneURL string `json:"control_plane_url"`
	Revision        string `json:"revision"`
	SHA256          string `json:"sha256"`
}

// isBootstrapped reports whether kagent 1.0 or later started the process.
func isBootstrapped(env revision.Env) bool {
	return strings.TrimSpace(env.Get(bootstrapVariable)) != ""
}

// bootstrap returns the config that the descriptor names, and checks out its workspace.
func bootstrap(ctx context.Context, opts *Options) (*revision.Loaded, error) {
	d, err := readDescriptor(opts.Env.Get(bootstrapVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", bootstrapVariable, err)
	}
	data, logger := cmp.Or(opts.DataDir, actorData), cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	bundle, err := d.obtain(ctx, filepath.Join(data, filepath.FromSlash(bundleFile)), logger)
	if err != nil {
		return nil, err
	}
	loaded, err := parseBundle(bundle, opts.Env)
	if err != nil {
		return nil, fmt.Errorf("the bundle of revision %.12s: %w", d.Revision, err)
	}
	loaded.Runtime.ControlPlaneURL = cmp.Or(loaded.Runtime.ControlPlaneURL, d.ControlPlaneURL)
	if i := slices.Index(loaded.Unknown, workspaceKey); i >= 0 {
		loaded.Unknown = slices.Delete(loaded.Unknown, i, i+1)
		if err := prepareWorkspace(ctx, data, bundle.GetConfigJson(), opts.Env, logger); err != nil {
			return nil, fmt.Errorf("the Git workspace: %w", err)
		}
	}
	return loaded, nil
}

func readDescriptor(text string) (*descriptor, error) {
	d := &descriptor{}
	if err := json.Unmarshal([]byte(text), d); err != nil {
		return nil, err
	}
	if d.FormatVersion != bundleFormat {
		return nil, fmt.Errorf("format_version is %d, and this Bridle reads only %d: use a Bridle that supports this kagent", d.FormatVersion, bundleFormat)
	}
	if !isHex(d.Revision, 64) || !isHex(d.SHA256, 64) {
		return nil, errors.New("revision and sha256 must each be 64 lower-case hexadecimal digits")
	}
	_, err := (&Controller{URL: d.ControlPlaneURL}).address()
	return d, err
}

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

// obtain returns the bundle in file. If that is missing, damaged or another revision's, it fetches and saves the right one.
func (d *descriptor) obtain(ctx context.Context, file string, logger *slog.Logger) (*controllerpb.Bundle, error) {
	bundle, err := d.read(file)
	if err == nil {
		return bundle, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		logger.Info("fetching the bundle again", "file", file, "reason", err)
	}
	bundle, err = d.fetch(ctx, logger)
	if err == nil {
		err = d.verify(bundle)
	}
	if err != nil {
		return nil, fmt.Errorf("fetching the bundle of revision %.12s from kagent's controller: %w", d.Revision, err)
	}
	encoded, err := proto.Marshal(bundle)
	if err == nil {
		err = writeFile(file, encoded)
	}
	if err != nil { // a Session could not fetch it, so a snapshot without it would never start
		return nil, fmt.Errorf("saving the bundle (BRIDLE_DATA_DIR names the folder): %w", err)
	}
	return bundle, nil
}

func (d *descriptor) read(file string) (*controllerpb.Bundle, error) {
	encoded, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	bundle := &controllerpb.Bundle{}
	if err := proto.Unmarshal(encoded, bundle); err != nil {
		return nil, err
	}
	return bundle, d.verify(bundle)
}

// fetch retries, since the golden actor's first call can come before the controller's record of it.
func (d *descriptor) fetch(ctx context.Context, logger *slog.Logger) (*controllerpb.Bundle, error) {
	client, err := NewClient(&Controller{URL: d.ControlPlaneURL})
	if err != nil {
		return nil, err
	}
	defer client.Disconnect()
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "authorization", placeholder), bootstrapBudget)
	defer cancel()
	waits := retry.Jittered(300*time.Millisecond, 300*time.Millisecond)
	for first := true; ; first = false {
		response := &controllerpb.BootstrapResponse{}
		err := client.attempt(ctx, bootstrapAttempt, "/"+PackageRuntime+".BootstrapService/GetBootstrapConfig", &controllerpb.BootstrapRequest{}, response)
		switch {
		case status.Code(err) == codes.Unimplemented:
			return nil, fmt.Errorf("it has no %s.BootstrapService, so this Bridle cannot serve its version of kagent: %w", PackageRuntime, err)
		case !Transient(err):
			return response.GetBundle(), err
		case first:
			logger.Info("waiting for kagent's controller", "error", err)
		}
		if ended := retry.Sleep(ctx, waits.NextBackOff()); ended != nil {
			return nil, fmt.Errorf("%w; the last try: %w", ended, err)
		}
	}
}

func (d *descriptor) verify(b *controllerpb.Bundle) error {
	switch {
	case b.GetFormatVersion() != bundleFormat:
		return fmt.Errorf("its format_version is %d, not %d", b.GetFormatVersion(), bundleFormat)
	case b.GetRevision() != d.Revision:
		return fmt.Errorf("it is that of revision %.12q", b.GetRevision())
	case len(b.GetConfigJson())+len(b.GetAgentCardJson()) > maxBundle:
		return fmt.Errorf("its config and card are larger than %d KiB", maxBundle>>10)
	case b.GetSha256() != d.SHA256 || digest(b) != d.SHA256:
		return errors.New("its digest is not the sha256 in " + bootstrapVariable)
	}
	return nil
}

func digest(b *controllerpb.Bundle) string {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint32(nil, b.GetFormatVersion()))
	for _, field := range [][]byte{[]byte(b.GetRevision()), b.GetConfigJson(), b.GetAgentCardJson()} {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(field))))
		hash.Write(field)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func parseBundle(b *controllerpb.Bundle, env revision.Env) (*revision.Loaded, error) {
	loaded, err := revision.Parse(b.GetConfigJson(), b.GetAgentCardJson(), env)
	if err != nil {
		return nil, err
	}
	// ProtoJSON leaves out a strict_output_schema that is false.
	if config := loaded.Revision.Config; config.Output != nil && config.Model != nil && config.Model.StrictOutput == nil {
		config.Model.StrictOutput = new(false)
		loaded.Revision, err = recompile(loaded.Revision)
	}
	return loaded, err
}

// writeFile replaces a file. A failure or a crash leaves the old content whole.
func writeFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".bridle-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
