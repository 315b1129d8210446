package prompttest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// RecordingPath returns where the recording of a test file is.
func RecordingPath(testFile string) string {
	return strings.TrimSuffix(strings.TrimSuffix(testFile, filepath.Ext(testFile)), ".test") + recordingSuffix
}

// readRecording gives an empty recording for a file that does not exist.
func readRecording(path string) (*recording, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &recording{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRecordingBytes+1))
	if err != nil {
		return nil, err
	}
	r, err := decodeRecording(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func decodeRecording(data []byte) (*recording, error) {
	if len(data) > maxRecordingBytes {
		return nil, errRecordingSize
	}
	r := &recording{}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(r)
	switch {
	case r.Version > formatVersion:
		return nil, fmt.Errorf("the recording has format version %d, and this bridle reads version %d", r.Version, formatVersion)
	case err == nil && r.Version != formatVersion:
		err = errors.New("it has no version")
	case err == nil:
		err = r.link()
	}
	if err != nil {
		return nil, fmt.Errorf("the recording is damaged (%w); restore it, or delete it and record again", err)
	}
	return r, nil
}

// link gives tests their agents, and refuses the empty items that an edit can leave.
func (r *recording) link() error {
	for name, test := range r.Tests {
		if test == nil || slices.Contains(test.Spare, nil) ||
			slices.ContainsFunc(test.Turns, func(turn *recordedTurn) bool { return turn == nil || hasGap(turn.Steps) }) {
			return fmt.Errorf("the test %q has an empty item", name)
		}
		var err error
		test.agents, err = r.agentsOf(test.AgentKeys)
		for i := 0; i < len(test.Turns) && err == nil; i++ {
			test.Turns[i].agents, err = r.agentsOf(test.Turns[i].AgentKeys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recording) agentsOf(keys []text) (agents []*recordedAgent, _ error) {
	for _, key := range keys {
		if r.Agents[key] == nil {
			return nil, fmt.Errorf("it lacks the agent %q", key)
		}
		agents = append(agents, r.Agents[key])
	}
	return agents, nil
}

// keysOf stores each distinct agent once.
func (r *recording) keysOf(agents []*recordedAgent) (keys []text) {
	for _, agent := range agents {
		key := text("/" + agent.Path)
		for n := 2; r.Agents[key] != nil && !reflect.DeepEqual(r.Agents[key], agent); n++ {
			key = text(fmt.Sprintf("/%s (%d)", agent.Path, n))
		}
		r.Agents[key], keys = agent, append(keys, key)
	}
	return keys
}

func hasGap(steps []*recordedStep) bool {
	return slices.ContainsFunc(steps, func(step *recordedStep) bool {
		return step == nil || slices.ContainsFunc(step.Calls, func(call *recordedCall) bool { return call == nil || hasGap(call.Steps) })
	})
}

func encodeRecording(tests map[text]*recordedTest) ([]byte, error) {
	r := &recording{Version: formatVersion, Agents: map[text]*recordedAgent{}, Tests: map[text]*recordedTest{}}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		test := tests[name]
		test.AgentKeys = r.keysOf(test.agents)
		for _, turn := range test.Turns {
			turn.AgentKeys = r.keysOf(turn.agents)
		}
		r.Tests[name] = test
	}
	data, err := encodeYAML(recordingHeader, r)
	if len(data) > maxRecordingBytes {
		return nil, errRecordingSize
	}
	return data, err
}

func encodeYAML(header string, value any) ([]byte, error) {
	out := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return out.Bytes(), err
}

// replaceFile leaves either the old content or the new.
func replaceFile(path string, data []byte) error {
	temporary := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, data, 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
