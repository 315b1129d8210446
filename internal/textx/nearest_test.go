package textx_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/textx"
)

func TestAHintKeepsTheAction(t *testing.T) {
	tools := strings.Fields("k8s_delete_resource k8s_get_resources set_flag helm_uninstall uncordon git_push scale_down delete_resource_group disableAlert decrypt_secret")
	for name, want := range map[string]string{
		"k8s_describe_resource": "", "get_flag": "", "helm_install": "", "cordon": "", "git_pull": "", "scale_up": "",
		"resource_group": "", "enableAlert": "", "encrypt_secret": "", "k8s_resource": "", "": "",

		"k8s_get_resource": "k8s_get_resources", "k8s_gte_resuorces": "k8s_get_resources", "K8sGetResources": "k8s_get_resources",
		"get_resources": "k8s_get_resources", "k8s-delte-resource": "k8s_delete_resource", "setflag": "set_flag",
	} {
		if got := textx.Nearest(name, tools); got != want {
			t.Errorf("for %q the hint is %q, want %q", name, got, want)
		}
	}
}
