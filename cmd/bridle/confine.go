package main

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// Where logins are kept: below the home folder, and in a pod.
const (
	homeLogins = ".aws .azure .config/gcloud .config/git .docker .git-credentials .gnupg .netrc .ssh"
	podLogins  = "/run/secrets /var/run/secrets /run/kagent /creds"
)

// keyVariable matches the names of variables that may hold the path of a key, such as AWS_WEB_IDENTITY_TOKEN_FILE.
var keyVariable = regexp.MustCompile(`CREDENTIAL|TOKEN|SECRET|KEY|^(AWS|AZURE|DOCKER|CLOUDSDK)_.*(CONFIG|CERTIFICATE)`)

// newSandbox returns what confines the commands of a server that may have several users, or else nil.
func (v *serving) newSandbox(listener net.Listener) *sandbox.Sandbox {
	if v.process.Mode == kagent.Actor || v.confine != nil && !*v.confine { // an actor has one user, and a sandbox of its own
		return nil
	}
	box := v.sandbox
	// These take the caller's word for who the user is.
	if v.token == "" {
		box.Closed = append(box.Closed, uint16(listener.Addr().(*net.TCPAddr).Port))
	}
	if controller := v.process.Controller; controller != nil {
		box.Closed = append(box.Closed, sandbox.Port(controller.URL))
	}
	hidden := append(loginPaths(), v.source.revision, v.identityDir)
	hidden = slices.AppendSeq(hidden, maps.Values(v.source.options.Skills))
	if !v.source.given() {
		hidden = append(hidden, cmp.Or(v.source.configDir, os.Getenv("KAGENT_CONFIG_DIR"), "/config"))
	}
	box.Hidden = func() []string { return append(manifest.PrivateFiles(v.source.paths), hidden...) }
	return &box
}

func loginPaths() []string {
	paths := strings.Fields(podLogins)
	if home, err := os.UserHomeDir(); err == nil {
		for login := range strings.FieldsSeq(homeLogins) {
			paths = append(paths, filepath.Join(home, login))
		}
	}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); keyVariable.MatchString(name) && value != "." && value != "/" {
			paths = append(paths, value)
		}
	}
	return paths
}

// hide returns a sandbox that also hides the given paths. box may be nil.
func hide(box *sandbox.Sandbox, paths ...string) *sandbox.Sandbox {
	if box == nil {
		return nil
	}
	wider := *box
	wider.Hidden = func() []string { return slices.Concat(box.Hidden(), paths) }
	return &wider
}

func portList(text string) (ports []uint16, err error) {
	words, err := commaList(text)
	for _, word := range words {
		number, err := strconv.ParseUint(word, 10, 16)
		if err != nil {
			return nil, errors.New("want ports from 0 to 65535, with commas between them")
		}
		ports = append(ports, uint16(number))
	}
	return ports, err
}
