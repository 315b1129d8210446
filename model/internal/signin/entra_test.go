package signin

import (
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestWhereAnIdentityGoes(t *testing.T) {
	workload, machine := identity{tokenFile: "token"}, identity{}
	for endpoint, microsoft := range map[string]bool{
		"https://team.openai.azure.com/": true, "https://team.services.ai.azure.com/anthropic": true,
		"http://team.openai.azure.com": false, "https://team.openai.azure.com.example": false, "https://team.cloudapp.azure.com": false,
	} {
		cfg := &revision.Model{Type: revision.Foundry, Endpoint: endpoint}
		if !workload.serves(cfg) || machine.serves(cfg) != microsoft {
			t.Errorf("%s, as the operator's choice", endpoint)
		}
		cfg.IgnoreEnv = true
		if workload.serves(cfg) != microsoft || machine.serves(cfg) {
			t.Errorf("%s, as a manifest's choice", endpoint)
		}
		cfg.InsecureSkipVerify = true
		if workload.serves(cfg) {
			t.Errorf("%s gets the token unverified", endpoint)
		}
	}
}
