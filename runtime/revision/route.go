package revision

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Route returns a text that differs if two ways to reach a tool may lead to different places. It takes a URL or a
// command line, and the headers or variables. Only what is named as a credential is left out, since a value that
// merely looks like one may be a cluster's id. So the text may hold secrets, and must not be stored.
func Route(address []string, values map[string]string) string {
	var parts []string
	previous := ""
	for _, word := range address {
		name, _, _ := strings.Cut(strings.Replace(word, ": ", "=", 1), "=")
		switch {
		case strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") && onlyProves(previous) && !strings.HasPrefix(word, "-"):
		case !strings.Contains(name, "://") && onlyProves(name):
			parts = append(parts, name)
		default:
			parts = append(parts, withoutLogin(word))
		}
		previous = word
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !onlyProves(name) {
			parts = append(parts, name+"="+withoutLogin(values[name]))
		}
	}
	return fmt.Sprintf("%q", parts)
}

// onlyProves reports whether a name is that of a value which says who calls, and not where to.
func onlyProves(name string) bool { return endsInCredential(name) || strings.EqualFold(name, "cookie") }

// withoutLogin returns a URL without its password and its named credentials, and any other text as it is.
func withoutLogin(text string) string {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" {
		return text
	}
	if _, hasPassword := parsed.User.Password(); hasPassword {
		parsed.User = url.User(parsed.User.Username())
	}
	parsed.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(parsed.RawQuery, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return onlyProves(name)
	}), "&")
	return parsed.String()
}
