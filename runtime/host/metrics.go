package host

import (
	"net/http"
	"slices"

	"github.com/bridle/bridle/internal/access"
)

// serveMetrics answers only those who may use every agent, since the labels name agents, models and tools.
func (h *Host) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains(access.From(r.Context()).Agents, access.AllAgents) {
		http.Error(w, `the metrics are of all agents, so they need a token whose agents are "*"`, http.StatusForbidden)
		return
	}
	h.telemetry.Scrape.ServeHTTP(w, r)
}
