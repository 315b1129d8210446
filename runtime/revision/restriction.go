package revision

import (
	"github.com/bridle/bridle/internal/textx"
)

// restrictions is the keys without which an agent could do more, or its data would go elsewhere. Each is followed
// by parts of the other names that people give it.
var restrictions = [][]string{
	{"approval_rules"}, {"separate_approver"}, {"approval_timeout"},
	{"require_approval", "approv"}, {"tools", "toolname", "toolfilter", "allowedtool"}, {"allowed_headers"},
	{"network"}, {"allowed_domains"}, {"builtin_tools"}, {"disable_bash", "disableshell"}, {"offline"}, {"disable_file_search"}, {"disable_ask_user"},
	{"token_passthrough"}, {"api_key_passthrough"}, {"ignore_env"}, {"base_url", "apibase"}, {"tls_disable_system_cas"},
	{"guardrail"}, {"isolate_sessions"}, {"max_tokens"}, {"output"},
}

// meantRestriction returns the restriction that an unknown key may have been meant as, or "".
func meantRestriction(key string) string {
	for _, names := range restrictions {
		if textx.Resembles(key, names[0], names[1:]...) {
			return names[0]
		}
	}
	return ""
}
