package toolbridge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/runtime/transcript"
)

type orderQuery struct {
	ID   int64  `json:"id" jsonschema:"The order's number."`
	Note string `json:"note,omitempty"`
}

func findOrder(_ context.Context, _ *Turn, query orderQuery) (orderQuery, error) {
	if query.ID < 0 {
		return orderQuery{}, errors.New("no such order")
	}
	return query, nil
}

func TestFunc(t *testing.T) {
	tool := Func("find", "Finds an order.", findOrder)
	for arguments, want := range map[string]string{
		`{"id":9007199254740993,"note":"<b>"}`: `ok {"id":9007199254740993,"note":"<b>"}`,
		`{"id":1,"note":null,"other":2}`:       `ok {"id":1}`,
		`{"id":1,"NOTE":"x"}`:                  `ok {"id":1}`,
		`{"id":-1}`:                            "error find: no such order",
		`{"id":null}`:                          "error find: id is required",
		`{"id":"1"}`:                           "error find: invalid arguments: ",
		`{"id":1,"id":2}`:                      "error find: invalid arguments: ",
	} {
		result := tool.Run(t.Context(), &Call{Turn: &Turn{}, Arguments: []byte(arguments)}).Result
		if got := fmt.Sprint(result.Status, " ", transcript.Join(result.Parts)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}

func BenchmarkFunc(b *testing.B) {
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			inferences.Clear()
			askUser()
		}
	})
	b.Run("again", func(b *testing.B) {
		for b.Loop() {
			askUser()
		}
	})
	b.Run("call", func(b *testing.B) {
		tool := Func("find", "", findOrder)
		for b.Loop() {
			tool.Run(b.Context(), &Call{Turn: &Turn{}, Arguments: []byte(`{"id":1}`)})
		}
	})
}
