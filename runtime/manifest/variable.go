package manifest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/runtime/revision"
)

const secretPrefix = "BRIDLE_SECRET"

// A secretKey is one key of a Secret. Its namespace is empty where an overlay names it for every namespace.
type secretKey struct{ namespace, name, field string }

func keyOf(secret key, field string) secretKey {
	return secretKey{secret.namespace, secret.name, field}
}

func (k secretKey) String() string {
	return fmt.Sprintf("key %.253q of Secret %.320s", k.field, strings.TrimPrefix(k.namespace+"/"+k.name, "/"))
}

func (k secretKey) short() string { return revision.VariableName(secretPrefix, k.name, k.field) }
func (k secretKey) long() string {
	return revision.VariableName(secretPrefix, k.namespace, k.name, k.field)
}

// covers reports whether a key that a resource names is the one that an agent needs.
func (k secretKey) covers(needed secretKey) bool {
	k.namespace = cmp.Or(k.namespace, needed.namespace)
	return k == needed
}

// indexVariables finds, for each variable, the keys that it could stand for: all that any resource needs and the
// manifests do not give. It looks past the agent in hand, since the same variables serve every agent.
func (s *Set) indexVariables() map[string][]secretKey {
	claims := map[string][]secretKey{}
	for _, r := range s.resources {
		if s.get(r.key) != r {
			continue // an overlay replaces it
		}
		for _, k := range r.secrets {
			k.namespace = r.namespace
			fields := []string{k.field}
			secret := key{kindSecret, k.namespace, k.name}
			if k.field == "" {
				fields = s.fields(secret)
			}
			for _, k.field = range fields {
				if _, given := s.get(secret).value(k.field); given || !r.floating && s.mounted[secret][k.field] != "" {
					continue
				}
				claimant := k
				if r.floating {
					claimant.namespace = ""
				}
				for _, variable := range []string{k.short(), k.long()} {
					// Two are enough to show that a variable is shared.
					if len(claims[variable]) < 2 && !slices.Contains(claims[variable], claimant) {
						claims[variable] = append(claims[variable], claimant)
					}
				}
			}
		}
	}
	return claims
}

// keepServed lets no edit turn a variable to another Secret, whose host would then get the first one's value.
func (s *Set) keepServed(earlier map[string]secretKey) {
	s.served = map[string]secretKey{}
	for variable, claims := range s.claims {
		if _, set := s.options.Env.Lookup(variable); set && len(claims) == 1 {
			s.served[variable] = claims[0]
		}
	}
	for variable, k := range earlier {
		s.served[variable] = k
		if !slices.Contains(s.claims[variable], k) {
			s.claims[variable] = append(s.claims[variable], k)
		}
	}
}

// rival returns another key that a variable of k could stand for.
func (s *Set) rival(variable string, k secretKey) (other secretKey, found bool) {
	for _, other := range s.claims[variable] {
		if !other.covers(k) {
			return other, true
		}
	}
	return secretKey{}, false
}

// variables lists those of k's two variables that stand for nothing else, the short one first.
func (s *Set) variables(k secretKey) []string {
	return slices.DeleteFunc([]string{k.short(), k.long()}, func(variable string) bool {
		_, shared := s.rival(variable, k)
		return shared
	})
}

// fromVariable returns the value that the environment gives a key. The variable with the namespace comes first.
func (s *Set) fromVariable(k secretKey) (value string, set bool) {
	for _, variable := range slices.Backward(s.variables(k)) {
		value, set = s.options.Env.Lookup(variable)
		if set {
			break
		}
	}
	return value, set
}

// howToSupply says which file or variable gives a key, and why the short one does not.
func (s *Set) howToSupply(k secretKey) string {
	other, shared := s.rival(k.short(), k)
	switch {
	case s.options.SecretsDir != "":
		return "mount " + filepath.Join(s.options.SecretsDir, k.namespace, k.name, k.field)
	case !shared:
		return "set " + k.short()
	case len(s.variables(k)) > 0:
		return fmt.Sprintf("set %s (%s is not read, as it could also mean %s)", k.long(), k.short(), other)
	}
	return fmt.Sprintf("add the Secret with -f or rename it (%s is not read, as it could also mean %s)", k.short(), other)
}

// secretValues gives the Secrets that the revision uses, and those that an older revision of the agent may use.
func (c *compilation) secretValues(namespace string) revision.Env {
	set, used := c.Set, c.secrets
	earlier := sync.OnceValue(func() map[string]string {
		values := map[string]string{}
		for _, use := range used {
			if use.known {
				values[use.long()], values[use.short()] = use.value, use.value
			}
		}
		for _, m := range set.mountedKeys {
			if value, ok := set.mounted[key{kindSecret, namespace, m.name}][m.field]; ok {
				values[m.short()] = value
			}
		}
		for _, k := range set.names[kindSecret] {
			if r := set.get(key{kindSecret, namespace, k.name}); r != nil {
				for field, value := range r.spec.(*secretData).values {
					values[keyOf(k, field).short()] = value
				}
			}
		}
		return values
	})
	return func(variable string) (string, bool) {
		rest, isSecret := strings.CutPrefix(variable, secretPrefix+"_")
		if use, ok := used[variable]; ok || !isSecret {
			return use.value, use.known
		}
		if value, ok := earlier()[variable]; ok {
			return value, true
		}
		foreign := func(variable string) bool {
			claims := set.claims[variable]
			return len(claims) > 1 || len(claims) == 1 && cmp.Or(claims[0].namespace, namespace) != namespace
		}
		long := revision.VariableName(secretPrefix, namespace, rest)
		if value, ok := set.options.Env.Lookup(long); ok && !foreign(long) {
			return value, true
		}
		return "", foreign(variable) // Empty, so that the environment is not asked for another Secret's value.
	}
}
