package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/transcript"
)

// play is the scripted model. It keeps no state: like a real one, it knows only what is in each request,
// so what it remembers after a restart is what Bridle has restored.
func play(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	var tool, result string
	if results := request.Results(); len(results) > 0 {
		tool, result = results[0].Name, transcript.Join(results[0].Parts)
	}
	switch offered := request.ToolNames(); {
	case slices.Contains(offered, "list_pods"):
		return playCluster(tool, result), nil
	case slices.Contains(offered, "search_tickets"):
		return playTickets(request.Prompt(), tool, result), nil
	case tool != "":
		return scripted.Say(result), nil
	case !strings.Contains(request.Prompt(), "ticket"):
		return call("cluster", "request", request.Prompt()), nil
	}
	for _, message := range slices.Backward(request.Messages) {
		if message.Result != nil && message.Result.Name == "cluster" {
			return call("tickets", "request", transcript.Join(message.Result.Parts)), nil
		}
	}
	return scripted.Say("I know of no problem to file a ticket for. Ask me what is wrong first."), nil
}

func playCluster(tool, result string) *transcript.Reply {
	switch tool {
	case "":
		return scripted.Call("list_pods", "{}")
	case "list_pods":
		pod, _, _ := strings.Cut(lineWith(result, "CrashLoopBackOff"), " ")
		return call("get_pod_logs", "pod", pod)
	}
	if strings.Contains(result, "outcome is unknown") { // reading is safe to do again
		return call("get_pod_logs", "pod", "checkout-7d9f")
	}
	return scripted.Say("checkout keeps crashing: " + strings.TrimPrefix(lineWith(result, "FATAL"), "FATAL "))
}

func playTickets(problem, tool, result string) *transcript.Reply {
	switch {
	case tool == "":
		word, _, _ := strings.Cut(problem, " ")
		return call("search_tickets", "word", word)
	case result == noTickets:
		return call("create_ticket", "title", problem)
	case strings.HasPrefix(result, "OPS-"):
		return scripted.Say("The ticket is " + result)
	}
	return scripted.Say("I filed no ticket. " + result)
}

func call(tool, argument, value string) *transcript.Reply {
	arguments, _ := json.Marshal(map[string]string{argument: value}) // strings cannot fail
	return scripted.Call(tool, string(arguments))
}

func lineWith(text, word string) string {
	for line := range strings.SplitSeq(text, "\n") {
		if strings.Contains(line, word) {
			return line
		}
	}
	return ""
}
