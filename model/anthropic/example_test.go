package anthropic_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/anthropic"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

func ExampleNew() {
	server := httptest.NewServer(modeltest.JSON(http.StatusOK, `{"type":"message","content":[{"type":"text","text":"Hello."}],"stop_reason":"end_turn"}`))
	defer server.Close()

	m, err := anthropic.New(&revision.Model{Type: revision.Anthropic, Model: "claude-sonnet-5-6", APIKey: "key", BaseURL: server.URL}, nil)
	if err != nil {
		log.Fatal(err)
	}
	reply, err := m.Generate(context.Background(), &model.Request{Messages: []*model.Message{modeltest.User("Hello?")}}, func(model.Delta) {})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text)
	// Output: Hello.
}
