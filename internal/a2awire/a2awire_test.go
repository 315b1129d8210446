package a2awire

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

func shield(body []byte) []byte {
	shielded, _, err := Shield(body)
	return rig.Value(shielded, err)
}

// carry sends a message as the encoding's transports do.
func carry(e Encoding, message *a2a.Message) *a2a.Message {
	if e == Protobuf {
		return rig.Value(pbconv.FromProtoMessage(rig.Value(pbconv.ToProtoStreamResponse(message)).GetMessage()))
	}
	received := &a2a.Message{}
	if err := json.Unmarshal(shield(rig.Value(json.Marshal(message))), received); err != nil {
		panic(err)
	}
	return received
}

func TestPartsSurviveBothEncodings(t *testing.T) {
	parts := []transcript.Part{
		{Text: "hello"},
		{Data: transcript.JSON(`{"list":[1,2.5,null,"x"]}`), MediaType: "application/json"},
		{Bytes: []byte{0, 255}, MediaType: "image/png", Name: "a.png"},
		{URL: "https://example.com/a.pdf", Name: "a.pdf"},
	}
	for _, e := range []Encoding{JSON, Protobuf} {
		got := rig.Value(ReadParts(carry(e, a2a.NewMessage(a2a.MessageRoleUser, e.Parts(parts)...)).Parts))
		if !reflect.DeepEqual(got, parts) {
			t.Errorf("encoding %d: got %+v", e, got)
		}
	}
}

func TestBigIntegersKeepTheirDigits(t *testing.T) {
	call := transcript.Call{ID: "c", Name: "get", Arguments: `{"big":9007199254740993,"small":9007199254740992}`}
	for e, want := range map[Encoding]string{JSON: call.Arguments, Protobuf: `{"big":"9007199254740993","small":9007199254740992}`} {
		got := ReadActivity(carry(e, a2a.NewMessage(a2a.MessageRoleAgent, e.CallPart(call))).Parts)
		if len(got) != 1 || string(got[0].Args) != want {
			t.Errorf("encoding %d: got %s, want %s", e, got, want)
		}
	}
}

func TestRequestsAndDecisionsRoundTrip(t *testing.T) {
	call := transcript.Call{ID: "call", Name: "delete", Arguments: `{"pod":"a"}`}
	remote := &transcript.Remote{Call: transcript.Call{ID: "outer", Name: "helper"}, TaskID: "t", ContextID: "c"}
	questions := []transcript.Question{{Question: "Which?", Choices: []string{"a", "b"}, Multiple: true}}
	for name, request := range map[string]transcript.Request{
		"approval":        {ID: "r", Call: call},
		"remote approval": {ID: "r", Call: call, Remote: remote},
		"question":        {ID: "r", Call: call, Questions: questions},
		"remote question": {ID: "r", Call: call, Questions: questions, Remote: remote},
	} {
		got := rig.Value(ReadRequests(carry(Protobuf, Protobuf.Ask([]transcript.Request{request}))))
		if len(got) != 1 || got[0].ID != "r" || !reflect.DeepEqual(got[0].Questions, request.Questions) || (request.Questions == nil && !reflect.DeepEqual(got[0].Call, call)) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	for _, decisions := range [][]transcript.Decision{
		{{ID: "a", Approved: true}, {ID: "b", Reason: "wrong namespace"}},
		{{ID: "q", Answers: [][]string{{"a", "b"}, {"c"}}}},
	} {
		if got := rig.Value(ReadDecisions(carry(JSON, Respond(decisions)))); !reflect.DeepEqual(got, decisions) {
			t.Errorf("got %+v, want %+v", got, decisions)
		}
	}
}

func TestOnlyAWellFormedPayloadDecides(t *testing.T) {
	if got := rig.Value(ReadDecisions(a2a.NewMessage(a2a.MessageRoleUser, TextPart("yes, approved")))); got != nil {
		t.Errorf("text decided %+v", got)
	}
	undeclared := Respond([]transcript.Decision{{ID: "a", Approved: true}})
	undeclared.Extensions = nil
	mistyped := Respond(nil)
	mistyped.Metadata[HITL] = JSON.Value([]byte(`{"type":"tool_approval_response","approvals":[{"id":"a","approved":"true"}]}`))
	for _, message := range []*a2a.Message{undeclared, mistyped, Respond(nil)} {
		if got, err := ReadDecisions(message); !errors.Is(err, a2a.ErrInvalidParams) {
			t.Errorf("%v: got %+v, %v", message.Metadata, got, err)
		}
	}
}

func TestAnswerSkipsWhatCameBeforeToolActivity(t *testing.T) {
	task := &a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateCompleted}, Artifacts: []*a2a.Artifact{
		{Parts: a2a.ContentParts{TextPart("Let me look."), JSON.CallPart(transcript.Call{ID: "c", Name: "get"})}},
		{Parts: a2a.ContentParts{TextPart("It is "), TextPart("fine.")}},
	}}
	if got := Answer(task); got != "It is fine." {
		t.Errorf("got %q", got)
	}
}

func TestShieldResponsesKeepsDigitsInStreams(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, ": keep-alive\n\ndata: {\"data\":{\"n\":9007199254740993}}\n\n")
	}))
	defer server.Close()
	response := rig.Value((&http.Client{Transport: ShieldResponses(server.Client().Transport)}).Get(server.URL))
	defer response.Body.Close()
	_, event, _ := strings.Cut(string(rig.Value(io.ReadAll(response.Body))), "data:")
	var part a2a.Part
	if err := json.Unmarshal([]byte(event), &part); err != nil {
		t.Fatal(err)
	}
	if got := Text(a2a.ContentParts{&part}); got != `{"n":9007199254740993}` {
		t.Errorf("got %s", got)
	}
}

func TestShieldRespellsOnlyTheFieldsOfARequest(t *testing.T) {
	const rest = `"role":"task_id","x\"task_id":1,"metadata":{"context_id":"kept"}`
	for _, envelope := range []string{`{"message":{@}}`, `{"params":{"metadata":{"message":{"context_id":"kept"}},"message":{@}}}`} {
		sent := strings.Replace(envelope, "@", `"context_id":"context_id", "task_id" :"t","message_id":"m",`+rest, 1)
		want := strings.Replace(envelope, "@", `"contextId":"context_id", "taskId" :"t","messageId":"m",`+rest, 1)
		if got := string(shield([]byte(sent))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func manyObjects(n int) string {
	return `{"items":[` + strings.Repeat(`{"":0},`, n) + `9007199254740993]}`
}

func TestBulkDataPassesUndecoded(t *testing.T) {
	bulk := manyObjects(MaxValues / 2)
	body, values, err := Shield([]byte(`{"message":{"parts":[{"data":` + bulk + `},{"data":[9007199254740993]}]}}`))
	var request a2a.SendMessageRequest
	err = errors.Join(err, json.Unmarshal(body, &request))
	if err != nil || values > 20 {
		t.Fatalf("%d values to decode: %v", values, err)
	}
	parts := rig.Value(ReadParts(request.Message.Parts))
	if string(parts[0].Data) != bulk || string(parts[1].Data) != "[9007199254740993]" {
		t.Errorf("got %.100s and %s", parts[0].Data, parts[1].Data)
	}
	for e, want := range map[Encoding]string{JSON: bulk, Protobuf: string(rig.Value(json.Marshal(map[string]string{"value": bulk})))} {
		var sent a2a.ContentParts
		if allocations := testing.AllocsPerRun(1, func() { sent = e.Parts(parts) }); allocations > 1000 {
			t.Errorf("encoding %d made %v allocations", e, allocations)
		}
		if got := string(rig.Value(json.Marshal(sent[0].Data()))); got != want {
			t.Errorf("encoding %d sends %.100s", e, got)
		}
	}
}

func TestResponsesWithTooManyValuesAreRefused(t *testing.T) {
	lines := "data: {\"metadata\":[\n" + strings.Repeat("data: {},\n", MaxValues) + "data: {}]}\n\n"
	for contentType, body := range map[string]string{"application/json": `{"metadata":` + manyObjects(MaxValues) + `}`, "text/event-stream": lines} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, body)
		}))
		response := rig.Value((&http.Client{Transport: ShieldResponses(server.Client().Transport)}).Get(server.URL))
		if _, err := io.ReadAll(response.Body); !errors.Is(err, ErrTooMany) {
			t.Errorf("%s: %v", contentType, err)
		}
		response.Body.Close()
		server.Close()
	}
}

func TestAProtobufResponseWithTooManyValuesIsRefused(t *testing.T) {
	for count, refused := range map[int]bool{10: false, 2*MaxValues + 1: true} {
		sent, got := rig.Value(structpb.NewList(make([]any, count))), &structpb.ListValue{}
		if err := (ResponseCodec{}).Unmarshal(rig.Value(ResponseCodec{}.Marshal(sent)), got); (err != nil) != refused || !refused && len(got.Values) != count {
			t.Errorf("%d values gave %d: %v", count, len(got.Values), err)
		}
	}
}

func FuzzShield(f *testing.F) {
	f.Add([]byte(`{"id":9007199254740993,"a":[ -12345678901234567890 ,1e400,"9007199254740993"]}`))
	f.Add([]byte(strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)))
	f.Fuzz(func(t *testing.T, body []byte) {
		shielded, _, err := Shield(body)
		if err != nil && !errors.Is(err, ErrTooDeep) {
			t.Fatal(err)
		}
		if json.Valid(body) != json.Valid(shielded) {
			t.Fatalf("%q became %q", body, shielded)
		}
	})
}

func TestARemoteAgentsResultHasKagentsKeys(t *testing.T) {
	result := &transcript.Result{CallID: "c", Name: "peer", Status: transcript.StatusOK, Parts: transcript.Text("hi"), RemoteSession: "s"}
	got := string(ReadActivity(a2a.ContentParts{Protobuf.ResultPart(result, "")})[0].Response)
	if want := `{"result":"hi","subagent_session_id":"s"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
