package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What programs need in order to run. Most of /etc is left out, since keys are mounted there,
// and most of /proc, which shows the arguments of other users' commands.
const (
	systemFiles = `/usr /bin /sbin /lib /lib32 /lib64 /nix/store /dev/random /dev/urandom
		/etc/alternatives /etc/ca-certificates /etc/crypto-policies /etc/fonts /etc/gai.conf /etc/group /etc/host.conf /etc/hosts
		/etc/java* /etc/ld.so.* /etc/ld-musl-* /etc/localtime /etc/mime.types /etc/nsswitch.conf /etc/passwd /etc/perl
		/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/protocols /etc/python* /etc/resolv.conf /etc/services
		/etc/ssl/cert.pem /etc/ssl/certs /etc/ssl/openssl.cnf /etc/timezone /etc/*-release /etc/*_version /etc/gitattributes
		/proc/cpuinfo /proc/filesystems /proc/loadavg /proc/meminfo /proc/stat /proc/sys/vm /proc/uptime /proc/version
		/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm`
	systemDevices = "/dev/null /dev/zero /dev/full"
	bundleNames   = "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE AWS_CA_BUNDLE NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE GIT_SSL_CAINFO"
)

type access int

const (
	list access = iota // the names in a folder and below it
	read
	write
)

// A grant is access to a path that holds no link, and to all below it.
type grant struct {
	Path   string
	Access access
}

// files returns all that a command can open.
func (s *Sandbox) files(program string, env []string, policy *Policy) []grant {
	hidden := append([]string{"/proc", "/dev"}, policy.Hidden...)
	if s.Hidden != nil {
		hidden = append(hidden, s.Hidden()...)
	}
	var system []string
	for pattern := range strings.FieldsSeq(systemFiles) {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		system = append(system, matches...)
	}
	g := grants{hidden: resolve(hidden)}
	g.add(read, slices.Concat(system, s.Read, policy.Read))
	g.add(write, slices.Concat(strings.Fields(systemDevices), s.Write, policy.Write))
	g.add(read, g.visible(slices.Concat(installed(program, env), policy.Own)))
	if s.Owned != nil {
		own := resolve(policy.Own)
		g.hidden = append(g.hidden, slices.DeleteFunc(resolve(s.Owned()), func(path string) bool {
			return isFolder(path) || slices.Contains(own, path)
		})...)
	}
	g.add(read, g.visible(policy.MayRead))
	mayWrite := g.visible(policy.MayWrite)
	g.add(read, mayWrite)
	g.hidden = append(g.hidden, resolve(s.ReadOnly)...)
	g.add(write, g.visible(mayWrite))
	return g.all
}

// installed returns the program, those on the PATH, the libraries beside them, and the trust bundles.
func installed(program string, env []string) []string {
	paths := []string{program}
	folders := []string{filepath.Dir(program)}
	for _, target := range resolve(paths) {
		folders = append(folders, filepath.Dir(target))
	}
	for _, pair := range env {
		switch name, value, _ := strings.Cut(pair, "="); {
		case name == "PATH":
			onPath := slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return !filepath.IsAbs(dir) })
			paths = append(paths, onPath...)
			folders = append(folders, onPath...)
		case value != "" && slices.Contains(strings.Fields(bundleNames), name):
			paths = append(paths, value)
		}
	}
	for _, dir := range folders {
		if filepath.Base(dir) != "bin" {
			continue
		}
		for _, beside := range []string{"bin", "lib", "lib64", "libexec", "pyvenv.cfg"} {
			paths = append(paths, filepath.Join(dir, "..", beside))
		}
	}
	return paths
}

// Named returns the paths that the words of a command in dir name, alone or as "--flag=path", without links.
func Named(dir string, words []string) []string {
	var paths []string
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if word != "" && !filepath.IsAbs(word) {
			word = filepath.Join(dir, word)
		}
		paths = append(paths, word)
	}
	return resolve(paths)
}

// resolve returns the paths that exist, absolute and without links.
func resolve(paths []string) (resolved []string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err := filepath.Abs(path)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

type grants struct {
	hidden []string
	all    []grant
}

func (g *grants) visible(paths []string) []string {
	return slices.DeleteFunc(resolve(paths), func(path string) bool {
		return slices.ContainsFunc(g.hidden, func(hidden string) bool { return within(path, hidden) })
	})
}

func (g *grants) add(access access, paths []string) {
	for _, path := range resolve(paths) {
		g.addAround(access, path)
	}
}

// addAround grants a path without what is hidden below it. Landlock has no rule that denies, so a folder that
// holds something hidden is granted entry by entry, and what is added to it later stays out of reach.
func (g *grants) addAround(access access, path string) {
	below := slices.DeleteFunc(slices.Clone(g.hidden), func(hidden string) bool { return hidden == path || !within(hidden, path) })
	if len(below) == 0 {
		g.all = append(g.all, grant{path, access})
		return
	}
	if !slices.ContainsFunc(below, isFolder) { // Python lists a folder to import from it
		g.all = append(g.all, grant{path, list})
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is not granted
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.Type()&os.ModeSymlink == 0 && !slices.Contains(below, child) {
			g.addAround(access, child)
		}
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
