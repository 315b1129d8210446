package sharelinks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/controller"
	"github.com/bridle/bridle/internal/kagenttest"
	"github.com/bridle/bridle/internal/rig"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	tt "github.com/bridle/bridle/toolbridge/internal/builtin/builtintest"
	"github.com/bridle/bridle/toolbridge/sharelinks"
)

func Example() {
	client, err := controller.New("http://127.0.0.1:8083", nil) // not dialled until a tool runs
	if err != nil {
		log.Fatal(err)
	}
	sharing := &revision.Agent{ShareTools: true}
	for _, tool := range sharelinks.Source(sharing, client, "").Offer(context.Background(), &toolbridge.Turn{}).Tools {
		fmt.Println(tool.Spec.Name)
	}
	fmt.Println(sharelinks.Source(sharing, nil, ""), sharelinks.Source(&revision.Agent{}, client, ""))
	// Output:
	// create_share_link
	// list_share_links
	// delete_share_link
	// <nil> <nil>
}

func TestLinks(t *testing.T) {
	for _, later := range []bool{false, true} {
		kagent, err := kagenttest.Start(t.TempDir(), &kagenttest.Options{RuntimeV1: later})
		rig.Must(t, err)
		t.Cleanup(kagent.Close)
		session, err := kagent.NewSession()
		rig.Must(t, err)
		client, err := controller.New(kagent.URL, &controller.Options{IdentityDir: kagent.IdentityDir, RuntimeV1: later})
		rig.Must(t, err)
		t.Cleanup(client.Disconnect)
		s := &tt.Session{
			T: t, Source: sharelinks.Source(&revision.Agent{ShareTools: true}, client, "https://ui.example/"),
			Turn: toolbridge.Turn{App: "my-team/helper", Caller: toolbridge.Caller{User: "ada"}},
		}
		create := func(args tt.Args, readOnly bool) string {
			var link struct {
				URL      string
				ReadOnly bool `json:"read_only"`
			}
			rig.Must(t, json.Unmarshal([]byte(s.OK("create_share_link", args)), &link))
			token, ok := strings.CutPrefix(link.URL, "https://ui.example/agents/my-team/helper/chat/"+session.ID+"?share=")
			if !ok || link.ReadOnly != readOnly {
				t.Fatalf("%v gives %+v", args, link)
			}
			return token
		}
		first, second := create(tt.Args{}, true), create(tt.Args{"read_only": false}, false)
		s.Fails("delete_share_link", tt.Args{}, "token is missing")
		s.Gives("delete_share_link", tt.Args{"token": first}, `{"status":"revoked","token":"`+first+`"}`)
		want := fmt.Sprintf(`{"shares":[{"id":2,"token":%q,"session_id":%q,"user_id":"ada","read_only":false,"created_at":"2`, second, session.ID)
		if got := s.OK("list_share_links", tt.Args{}); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s…", got, want)
		}
		_, err = kagent.NewSession() // as a fork does
		rig.Must(t, err)
		s.Gives("list_share_links", tt.Args{}, `{"shares":[]}`)
		kagent.Close()
		s.Fails("create_share_link", tt.Args{}, "SessionService/CreateSessionShare")
	}
}
