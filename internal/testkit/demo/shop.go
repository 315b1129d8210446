package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/bridle/bridle/internal/testkit/testmcp"
)

const (
	pods = `storefront-5c4b  Running           restarts=0
checkout-7d9f    CrashLoopBackOff  restarts=14
payments-66a1    Running           restarts=0`
	crashLog = `INFO  starting checkout v2.4.1
FATAL password authentication failed for database "orders"`
	firstTicket = 101
)

// A shop is the made-up cluster and ticket queue behind the MCP server.
type shop struct {
	mu      sync.Mutex
	tickets []string
	// crash, if set, is called in the middle of the next reading of a log.
	crash func()
}

func (s *shop) tools() []testmcp.Tool {
	list := testmcp.Fixed("list_pods", pods)
	list.Description = "List the shop's pods and their state."
	return []testmcp.Tool{
		list,
		tool("get_pod_logs", "Read a pod's log.", "pod", s.podLog),
		tool("search_tickets", "Find tickets whose title has a word.", "word", s.search),
		tool("create_ticket", "File a ticket.", "title", s.file),
	}
}

// tool makes a tool that takes one string.
func tool(name, description, argument string, run func(string) (string, error)) testmcp.Tool {
	return testmcp.Tool{
		Name: name, Description: description,
		Schema: fmt.Sprintf(`{"type":"object","properties":{%[1]q:{"type":"string"}},"required":[%[1]q]}`, argument),
		Run: func(_ context.Context, encoded json.RawMessage) (string, error) {
			var arguments map[string]string
			if err := json.Unmarshal(encoded, &arguments); err != nil || arguments[argument] == "" {
				return "", fmt.Errorf("give %s as a string", argument)
			}
			return run(arguments[argument])
		},
	}
}

func (s *shop) podLog(pod string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.crash != nil {
		s.crash()
		s.crash = nil
	}
	switch {
	case pod == "checkout-7d9f":
		return crashLog, nil
	case strings.Contains(pods, pod+" "):
		return "INFO  serving", nil
	}
	return "", fmt.Errorf("there is no pod %q", pod)
}

func (s *shop) search(word string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ticket := range s.tickets {
		if strings.Contains(ticket, word) {
			return ticket, nil
		}
	}
	return noTickets, nil
}

const noTickets = "no tickets"

func (s *shop) file(title string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets = append(s.tickets, fmt.Sprintf("OPS-%d %s", firstTicket+len(s.tickets), title))
	return s.tickets[len(s.tickets)-1], nil
}
