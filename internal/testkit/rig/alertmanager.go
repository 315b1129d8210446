package rig

import "testing"

// Alertmanager starts Debian's Alertmanager with a config and no peers, and returns its URL.
func Alertmanager(t testing.TB, config string) string {
	t.Helper()
	usr := installed(t, "alertmanager/usr")
	s := newServer(t)
	s.write("alertmanager.yml", []byte(config))
	// This build reads its templates from /usr/share, so it gets the package's own in a mount namespace.
	s.start(s.command([]string{"PATH=/usr/bin:/bin"}, Program(t, "unshare"), "--map-root-user", "--mount",
		"sh", "-c", `mount --bind "$0/share" /usr/share && exec "$0/bin/prometheus-alertmanager" "$@"`, usr,
		"--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address=", "--web.listen-address="+s.address), "/-/ready")
	return s.url()
}
