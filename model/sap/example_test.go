package sap_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/sap"
	"github.com/bridle/bridle/runtime/revision"
)

func ExampleNew() {
	server := httptest.NewServer(providertest.SAPDeployments(modeltest.JSON(http.StatusOK, `{"final_result":{"choices":[{"message":{"content":"Hello."},"finish_reason":"stop"}]}}`)))
	defer server.Close()

	m, err := sap.New(&revision.Model{Type: revision.SAPAICore, Model: "gpt-5.4-mini", APIKey: "access token", BaseURL: server.URL}, nil)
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
