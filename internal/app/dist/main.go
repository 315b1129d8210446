// Dist builds the release archives and their checksums. Run it with "make dist", which also asks the compiler for
// static binaries without local paths. The same commit, version and Go toolchain then give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const allPlatforms = "darwin/amd64,darwin/arm64,linux/amd64,linux/arm64,windows/amd64,windows/arm64"

func main() {
	r := release{checkout: "."}
	flag.StringVar(&r.version, "version", "", "the `version` that the binaries report")
	out := flag.String("o", "dist", "the `folder` to write to")
	platforms := flag.String("platforms", allPlatforms, "a `list` of OS/ARCH")
	flag.Parse()
	if err := r.write(*out, strings.Split(*platforms, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// write puts an archive for each platform in dir, and then SHA256SUMS.
func (r release) write(dir string, platforms []string) error {
	// It goes into file names and the linker's flags.
	if !regexp.MustCompile(`^\w[\w.+-]*$`).MatchString(r.version) {
		return fmt.Errorf("the version is %q: want one like v1.2.3, as in make dist VERSION=v1.2.3", r.version)
	}
	if i := slices.IndexFunc(platforms, func(p string) bool { return strings.Count(p, "/") != 1 }); i >= 0 {
		return fmt.Errorf("a platform is %q: want OS/ARCH, such as linux/arm64", platforms[i])
	}
	modified, err := r.commitTime()
	err = errors.Join(err, os.MkdirAll(dir, 0o755))
	if err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		files, err := r.contents(system, arch)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		a := archive{folder: strings.Join([]string{"bridle", r.version, system, arch}, "_"), files: files, modified: modified}
		name, pack := a.folder+".tar.gz", a.writeTarGz
		if system == "windows" {
			name, pack = a.folder+".zip", a.writeZip
		}
		var packed bytes.Buffer
		if err := pack(&packed); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), packed.Bytes(), 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(packed.Bytes()), name)
		fmt.Printf("%s: %.1f MB\n", filepath.Join(dir, name), float64(packed.Len())/1e6)
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums.Bytes(), 0o644)
}
