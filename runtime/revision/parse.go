package revision

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a config, a card or an encoded revision.
const (
	MaxBytes   = 16 << 20
	MaxNesting = 200
)

// CompactJSON returns data as compact UTF-8 without a byte order mark, if it is JSON within the limits.
func CompactJSON(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB", MaxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	data, err = jsontext.AppendFormat(nil, data)
	if err != nil {
		return nil, explain(err)
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); decoder.StackDepth() <= MaxNesting; {
		if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() == 0 {
			return data, err
		}
	}
	return nil, fmt.Errorf("nested more than %d deep", MaxNesting)
}

// members holds the keys of an object that its Go type has no field for.
type members map[string]jsontext.Value

// A parser reads every generation in one pass: they differ only in spellings, which it accepts side by side.
type parser struct {
	options           jsonv2.Options
	base              jsontext.Pointer // of the value being read, when that is read apart from the document
	unknown, warnings []string
	// nearMisses is the unknown keys that resemble one that restricts.
	nearMisses []error
}

func parseConfig(data []byte, loaded *Loaded) (*Agent, error) {
	data, err := CompactJSON(data)
	if err != nil {
		return nil, err
	}
	p := &parser{}
	p.options = jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
		jsonv2.UnmarshalFunc(readInteger[int]), jsonv2.UnmarshalFunc(readInteger[int64]), jsonv2.UnmarshalFunc(readFloat), jsonv2.UnmarshalFunc(readEmbeddedJSON),
		object(p, p.readProvider), object(p, p.readSkillTools), object(p, readVersionID),
		object(p, p.readSandbox), object[MCPServer](p, nil), object[MCPParams](p, nil), object[StdioServer](p, nil),
		object[RemoteAgent](p, nil), object[Plugins](p, nil), object[Source](p, nil), object[Memory](p, nil),
		object[ContextConfig](p, nil), object[Compaction](p, nil), object[Output](p, nil),
		object[TokenPropagation](p, nil), object[BuiltinTools](p, nil), object[network](p, nil), object[ApprovalRules](p, nil),
	))
	var top members
	if err := jsonv2.Unmarshal(data, &top); err != nil {
		return nil, explain(err)
	}
	agent := &Agent{}
	if top["agent"] == nil {
		loaded.Generation = GenerationA
		err = jsonv2.Unmarshal(data, agent, p.options)
	} else {
		loaded.Generation = GenerationB
		err = cmp.Or(p.take(top, "", "agent", agent), p.take(top, "", "runtime", &loaded.Runtime))
		p.review(top, "")
	}
	loaded.Unknown, loaded.Warnings = p.unknown, p.warnings
	return agent, cmp.Or(explain(err), errors.Join(p.nearMisses...))
}

// object reads a T, lets adapt take other spellings from the remaining keys, and reviews those left after that.
func object[T any](p *parser, adapt func(*T, members, jsontext.Pointer) error) *jsonv2.Unmarshalers {
	return jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, target *T) error {
		//nolint:staticcheck // it does not know the "embed" option of this JSON package
		whole := struct {
			Known *T      `json:",embed"`
			Rest  members `json:",embed"`
		}{Known: target}
		if err := jsonv2.UnmarshalDecode(decoder, &whole); err != nil || len(whole.Rest) == 0 {
			return err
		}
		at := p.base + decoder.StackPointer()
		if adapt != nil {
			if err := adapt(target, whole.Rest, at); err != nil {
				return err
			}
		}
		p.review(whole.Rest, at)
		return nil
	})
}

// take reads the member key, if there is one, into target and removes it from rest.
func (p *parser) take(rest members, at jsontext.Pointer, key string, target any) error {
	value, outer := rest[key], p.base
	delete(rest, key)
	if value == nil || value.Kind() == 'n' {
		return nil
	}
	p.base = at.AppendToken(key)
	defer func() { p.base = outer }()
	return explainAt(p.base, jsonv2.Unmarshal(value, target, p.options))
}

func (p *parser) review(rest members, at jsontext.Pointer) {
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		value, path := string(rest[key]), keyPath(at.AppendToken(key))
		switch meant := meantRestriction(key); {
		case slices.Contains([]string{"null", "false", "0", `""`}, value):
		case meant != "" && len(p.nearMisses) < 10:
			p.nearMisses = append(p.nearMisses, fmt.Errorf("%.200s is not a key that Bridle knows there, and would restrict nothing; spell and place it as %s, or remove it", path, meant))
		case value != "[]" && value != "{}":
			p.unknown = append(p.unknown, path)
		}
	}
}

type network struct {
	AllowedDomains []string `json:"allowed_domains"`
}

// readSandbox takes the keys of a sandbox that neither Bridle nor kagent's Go runtime has.
func (p *parser) readSandbox(a *Agent, rest members, at jsontext.Pointer) error {
	var executeCode bool
	var network *network
	if err := cmp.Or(p.take(rest, at, "execute_code", &executeCode), p.take(rest, at, "network", &network)); err != nil {
		return err
	}
	warn := func(key, text string) { p.warnings = append(p.warnings, keyPath(at.AppendToken(key))+text) }
	if executeCode {
		warn("execute_code", " has no effect: Bridle does not run the code in a reply")
	}
	if network != nil && len(network.AllowedDomains) > 0 {
		for each := range a.All() { // Its subagents run in the same sandbox.
			each.BuiltinTools.DisableBash = true
		}
		warn("network", ": Bridle cannot confine commands to allowed_domains, so the bash tool is off")
	} else if network != nil {
		for each := range a.All() {
			each.BuiltinTools.Offline = true
		}
	}
	return nil
}

func (p *parser) readProvider(m *Model, rest members, at jsontext.Pointer) error {
	if err := p.take(rest, at, "provider", &m.Type); err != nil {
		return err
	}
	for _, provider := range Providers() {
		if rest[string(provider)].Kind() != '{' {
			continue
		}
		if m.Type != "" && m.Type != provider {
			return configError(fmt.Sprintf("%s names two providers, %.64s and %s", keyPath(at), m.Type, provider))
		}
		m.Type = provider
		if err := p.take(rest, at, string(provider), m); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) readSkillTools(r *Runtime, rest members, at jsontext.Pointer) error {
	return p.take(rest, at, "skill_tools", &r.BuiltinTools)
}

func readVersionID(s *S3Source, rest members, _ jsontext.Pointer) error {
	value := rest["version_id"]
	delete(rest, "version_id")
	if value == nil {
		return nil
	}
	return jsonv2.Unmarshal(value, &s.VersionID)
}

// readFloat takes a number, a number in quotes, or a ProtoJSON duration such as "1.5s".
func readFloat(data []byte, target *float64) error {
	if string(data) == "null" {
		return nil
	}
	number, err := strconv.ParseFloat(strings.TrimSuffix(string(bytes.Trim(data, `"`)), "s"), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return errors.New("expected a number")
	}
	*target = number
	return nil
}

// readInteger is readFloat for whole numbers. It rounds a duration up.
func readInteger[T int | int64](data []byte, target *T) error {
	if exact, err := strconv.ParseInt(string(bytes.Trim(data, `"`)), 10, 64); err == nil {
		*target = T(exact)
		return nil
	}
	var number float64
	err := readFloat(data, &number)
	if bytes.HasSuffix(data, []byte(`s"`)) {
		number = math.Ceil(number)
	}
	if err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
		return errors.New("expected a whole number")
	}
	*target = T(number)
	return nil
}

// readEmbeddedJSON takes an object, or the base64 of one.
func readEmbeddedJSON(data []byte, target *json.RawMessage) error {
	if data[0] == '"' {
		var decoded []byte
		if jsonv2.Unmarshal(data, &decoded) != nil {
			return errors.New("expected an object, or the base64 of one")
		}
		data = decoded
	}
	if len(data) == 0 || string(data) == "null" {
		return nil
	}
	data, err := CompactJSON(data)
	if err == nil && data[0] != '{' {
		err = errors.New("expected an object")
	}
	*target = data
	return err
}
