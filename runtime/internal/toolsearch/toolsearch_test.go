package toolsearch_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/internal/toolsearch"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestFind(t *testing.T) {
	index := toolsearch.New([]*transcript.ToolSpec{
		{Name: "list", Description: "Lists anything."},
		{Name: "delete_policy", Description: "Removes one."},
		{Name: "audit", Description: "Shows who deleted a policy."},
		{Name: "getPodLogs", Schema: []byte(`{"properties":{"tail":{"description":"How many lines."},"stream":{"enum":["stderr"]}}}`)},
		{Name: "ticket", Description: "创建工单"},
		{Name: "ko", Description: "로그를 가져옵니다"},
		{Name: "ru", Description: "Удаляет кластеры"},
		{Name: "de", Description: "Löscht ein Konto"},
	})
	for query, want := range map[string]string{
		"deleting policies":                 "delete_policy audit",
		"who deleted a policy":              "audit delete_policy",
		"delete_policy, who deleted a rule": "delete_policy audit",
		"list POD log":                      "getPodLogs list",
		"stderr":                            "getPodLogs",
		"line":                              "getPodLogs",
		"工单":                                "ticket",
		"로그":                                "ko",
		"удалить кластер":                   "ru",
		"löschen":                           "de",
		"weather":                           "",
		"":                                  "",
		strings.Repeat("\xff", 1<<20):       "",
	} {
		var names []string
		for _, tool := range index.Find(query) {
			names = append(names, tool.Name)
		}
		rig.Equal(t, "the tools for "+query[:min(len(query), 40)], strings.Join(names, " "), want)
	}
}
