package revision

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/tidwall/gjson"
)

// ArgumentCredentials returns the credentials in a command's argument, which follows the argument previous.
func ArgumentCredentials(previous, argument string) []string {
	name, value := previous, argument
	if i := strings.IndexAny(argument, "=:"); i >= 0 && !strings.HasPrefix(argument[i:], "://") && !strings.HasPrefix(argument[i:], "==") {
		name, value = argument[:i], strings.TrimSpace(argument[i+1:])
	} else if !strings.HasPrefix(previous, "-") || strings.HasPrefix(argument, "-") {
		name = ""
	}
	if strings.Contains(value, "://") {
		_, credentials := SplitURL(value)
		return credentials
	}
	switch {
	case strings.HasPrefix(previous, "-") && endsInCredential(previous) && !strings.HasPrefix(argument, "-"):
		return []string{argument}
	case value != "" && endsInCredential(name), looksRandom(argument) && !strings.Contains(argument, "sha256:"):
		return []string{strings.TrimPrefix(cmp.Or(value, argument), "Bearer ")}
	}
	return nil
}

// SplitURL separates an address from the credentials in it: its user information, the values of query
// parameters that are named like a credential, and the parts of its path and query that could be a token.
func SplitURL(address string) (bare string, credentials []string) {
	parsed, err := url.Parse(address)
	if err != nil && strings.ContainsAny(address, "@?") {
		return "", []string{address}
	} else if err != nil {
		return address, nil
	}
	isToken := func(part string) bool { return looksRandom(part) || parsed.Host != "" && IsOpaque(part) }
	segments := strings.Split(parsed.Path, "/")
	for i, segment := range segments {
		if isToken(segment) {
			credentials, segments[i] = append(credentials, segment), "-"
		}
	}
	if len(credentials) == 0 && !strings.ContainsAny(address, "@?") {
		return address, nil
	}
	parsed.Path = strings.Join(segments, "/")
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(parsed.User.Username() + ":" + password)) // as it is sent
		credentials = append(credentials, cmp.Or(password, parsed.User.Username()), basic)
		parsed.User = nil
	}
	query := parsed.Query()
	for name, values := range query {
		if NamesCredential(name) || name == "code" || name == "sig" || slices.ContainsFunc(values, isToken) {
			credentials = append(credentials, values...)
			delete(query, name)
		}
	}
	parsed.RawQuery = query.Encode()
	return parsed.String(), credentials
}

// NamesCredential reports whether a header, parameter or variable of this name is likely to hold a credential.
func NamesCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "passw", "credential", "cookie", "signature"},
		func(word string) bool { return strings.Contains(name, word) })
}

// IsCredential reports whether a header or variable is likely to be a credential, by its name or its value.
func IsCredential(name, value string) bool { return NamesCredential(name) || looksRandom(value) }

// isSetting reports whether a header or variable is named as an address or a name is, and its value shows no credential.
// It goes by a list of such names, since a passphrase looks like the name of a cluster and may be called anything.
func isSetting(name, value string) bool {
	name = strings.TrimSuffix(strings.TrimRight(strings.TrimSuffix(strings.ToLower(name), "id"), "-_"), "name")
	name = strings.TrimRight(name, "-_")
	endsIn := func(word string) bool { return strings.HasSuffix(name, word) }
	named := slices.ContainsFunc([]string{
		"url", "uri", "endpoint", "host", "server", "address", "domain", "issuer", "cluster", "context", "namespace", "region",
		"env", "environment", "project", "org", "organization", "tenant", "team", "user", "email", "database", "bucket",
	}, endsIn)
	if strings.Contains(value, "://") {
		return named && len(innerCredentials(value, 0)) == 0 && !strings.ContainsAny(value, "@=") && !strings.Contains(name, "hook")
	}
	// A login is joined with a colon, and a connection string has pairs.
	return named && !IsOpaque(value) && !strings.ContainsAny(value, ":=")
}

// looksRandom reports whether text is no path and has a long run of mixed letters and digits.
func looksRandom(text string) bool {
	runs := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return !strings.ContainsAny(text, `/\`) && slices.ContainsFunc(runs, func(run string) bool {
		return len(run) >= 20 && strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
	})
}

// IsOpaque reports whether a part of a URL could be a token, and is no name that a person chose: it looks random, holds
// a UUID, or changes between digits, small letters and capitals more often than words do.
func IsOpaque(text string) bool {
	const shortest, fewestChanges = 16, 5
	if len(text) < shortest || strings.ContainsAny(text, `/\ `) {
		return false
	}
	changes, run := 0, 0
	previous := '-'
	for _, r := range text {
		run++
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			run = 0
		} else if run > 1 && (unicode.IsDigit(r) != unicode.IsDigit(previous) || unicode.IsLower(previous) && unicode.IsUpper(r)) {
			changes++
		}
		previous = r
	}
	return changes >= max(fewestChanges, len(text)/4) || run >= 24 || looksRandom(text) ||
		strings.Count(text, "-") >= 4 && uuidShape().MatchString(text)
}

var uuidShape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
})

// innerCredentials returns the credentials inside a value that is a URL, or a JSON object such as a key file.
// A peer may repeat one without the rest.
func innerCredentials(value string, depth int) (credentials []string) {
	const deepest = 4
	if depth == deepest || !strings.HasPrefix(strings.TrimSpace(value), "{") {
		if strings.Contains(value, "://") {
			_, credentials = SplitURL(strings.TrimSpace(value))
		}
		return credentials
	}
	for name, member := range gjson.Parse(value).ForEach {
		if member.Type == gjson.String && (endsInCredential(name.Str) || name.Str == "auth") {
			credentials = append(credentials, member.Str)
		}
		credentials = append(credentials, innerCredentials(member.String(), depth+1)...)
	}
	return credentials
}

// endsInCredential goes by the end of a name: --token-file and auth_uri hold no credential.
func endsInCredential(name string) bool {
	return slices.ContainsFunc([]string{"key", "token", "secret", "password", "authorization"},
		func(word string) bool { return strings.HasSuffix(strings.ToLower(name), word) })
}
