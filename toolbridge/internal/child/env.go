package child

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
)

// harmless lists the variables that programs need in order to run, and that hold no credential.
const harmless = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL LC_CTYPE TZ TMPDIR NO_PROXY no_proxy " +
	"SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE AWS_CA_BUNDLE NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE GIT_SSL_CAINFO " +
	"APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE"

// Proxies lists the proxy variables, whose URLs can hold a password.
const Proxies = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy"

// Env returns the harmless variables of env and the named ones, in the form of exec.Cmd.Env.
func Env(env revision.Env, named ...string) []string {
	environ := []string{} // nil would make a child inherit everything
	if env == nil {
		return environ
	}
	for _, name := range slices.Concat(strings.Fields(harmless), named) {
		if value, ok := env(name); ok {
			environ = append(environ, name+"="+value)
		}
	}
	for name := range strings.FieldsSeq(Proxies) {
		if value, ok := env(name); ok && !strings.Contains(value, "@") {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}
