package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"math"
	"os"
	"strings"
)

const (
	raceHead = "| Figure | Peer | Bridle | Floor | Ratio | Target | Result |"
	wideHead = "| Figure | Time | CPU | Ratio to the first | S3 round trips | Target | Result |"
)

func (t table) heading() string {
	return "\n### " + t.title + "\n\n" + t.head + "\n|" + strings.Repeat("---|", strings.Count(t.head, "|")-1) + "\n"
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

func (r *row) markdown() string {
	ratio, target, result := "-", fmt.Sprintf("%gx", r.target), "-"
	if r.bridle.turns > 0 {
		target += ", none failing"
	}
	if len(r.peer.values) > 0 {
		times := r.peer.values.median() / r.bridle.values.median()
		ratio = fmt.Sprintf("%.2fx", math.Floor(times*100)/100) // never rounded up to the target
		result = verdict(times >= r.target && r.bridle.failed == 0)
	}
	return line(r.title, r.peer.cell(r.unit), r.bridle.cell(r.unit), r.floor.cell(r.unit), ratio, target, result)
}

func (g *group) markdown() string {
	text := line(fmt.Sprintf("**%s** (`%s`)", g.title, g.name), "", "", "", "", "", "")
	for i, v := range g.variants {
		s, cpu, trips, target, result := &g.samples[i], "-", "-", "-", "-"
		judge := func(format string, limit, got float64) {
			if limit > 0 {
				target, result = fmt.Sprintf(format, limit), verdict(got <= limit)
			}
		}
		ratio := s.values.median() / g.samples[0].values.median()
		judge("at most %g ms", v.maxMilliseconds, s.values.median())
		judge("at most %gx", v.maxRatio, ratio)
		if len(s.trips) > 0 {
			trips = fmt.Sprint(s.trips.median())
			judge("at most %g round trips", v.maxTrips, s.trips.median())
		}
		if len(s.cpu) > 0 {
			cpu = figure(s.cpu.median()) + " ms"
		}
		text += line(v.title, s.cell("ms"), cpu, figure(ratio)+"x", trips, target, result)
	}
	return text
}

// cell shows the median and, in brackets, the quartiles.
func (s *sample) cell(unit string) string {
	if len(s.values) == 0 {
		return "-"
	}
	text := figure(s.values.median()) + " " + unit
	if len(s.values) > 1 {
		text += fmt.Sprintf(" (%s–%s)", figure(s.values.quantile(0.25)), figure(s.values.quantile(0.75)))
	}
	if s.failed > 0 {
		text += fmt.Sprintf(", %d of %d turns fail", s.failed, s.turns)
	}
	return text
}

func figure(value float64) string {
	switch {
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

// failures names the first failed turn of each side.
func (r *row) failures() string {
	var notes string
	if err := r.peer.firstFailure; err != nil {
		notes += fmt.Sprintf("\nThe peer's first failure in `%s`: %v\n", r.name, err)
	}
	if err := r.bridle.firstFailure; err != nil {
		notes += fmt.Sprintf("\nBridle's first failure in `%s`: %v\n", r.name, err)
	}
	return notes
}

// describeBinary identifies a build. Without a version it uses the one that Go stamped, if any.
func describeBinary(path, version string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var facts []string
	if version != "" {
		facts = append(facts, version)
	}
	if info, err := buildinfo.ReadFile(path); err == nil {
		if stamp := info.Main.Version; version == "" && strings.HasPrefix(stamp, "v") {
			facts = append(facts, stamp)
		}
		facts = append(facts, "built with "+info.GoVersion)
	}
	return strings.Join(append(facts, fmt.Sprintf("SHA-256 %.6x", sha256.Sum256(content))), ", "), nil
}
