package prompttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// decodeValue keeps the digits of numbers. It gives nil for what is not JSON.
func decodeValue(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// argumentsOf gives nil for arguments that are no object.
func argumentsOf(call transcript.Call) map[string]any {
	object, valid := call.Object()
	if !valid {
		return nil
	}
	arguments, _ := decodeValue(object).(map[string]any)
	return arguments
}

func stringArgument(call transcript.Call, name string) string {
	value, _ := argumentsOf(call)[name].(string)
	return value
}

// absent stands, in a pattern, for a member that must not be there.
type absent struct{}

// matches compares JSON values. With partial, an object may have members that want does not name.
// want may hold what compileOperators puts there.
func matches(want, got any, partial bool) bool {
	switch want := want.(type) {
	case *regexp.Regexp:
		got, ok := got.(string)
		return ok && want.MatchString(got)
	case json.Number:
		got, ok := got.(json.Number)
		return ok && (want == got || normalNumber(want) == normalNumber(got))
	case []any:
		got, ok := got.([]any)
		ok = ok && len(got) == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = matches(want[i], got[i], partial)
		}
		return ok
	case map[string]any:
		got, ok := got.(map[string]any)
		if !ok || !partial && len(got) != len(want) {
			return false
		}
		for name, wanted := range want {
			value, present := got[name]
			if _, unwanted := wanted.(absent); present == unwanted || present && !matches(wanted, value, partial) {
				return false
			}
		}
		return true
	}
	return want == got
}

// normalNumber spells equal numbers alike without expanding them, so that neither 2^63+1 nor 1e999999999 is a problem.
func normalNumber(number json.Number) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(string(number)), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent := big.NewInt(int64(len(whole) - len(digits)))
	if given, ok := new(big.Int).SetString(power, 10); ok {
		exponent.Add(exponent, given)
	}
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return "0"
	}
	return fmt.Sprint(negative, digits, "e", exponent)
}

// compileOperators replaces {$contains: …}, {$regex: …} and {$absent: true} by what matches understands.
func compileOperators(value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = compileOperators(value[i])
		}
	case map[string]any:
		for name, operand := range value {
			if strings.HasPrefix(name, "$") && len(value) == 1 {
				return compileOperator(name, operand)
			}
			value[name], err = compileOperators(operand)
			if err != nil {
				break
			}
		}
	}
	return value, err
}

func compileOperator(name string, operand any) (any, error) {
	pattern, isText := operand.(string)
	if number, ok := operand.(json.Number); ok {
		pattern, isText = string(number), true
	}
	switch {
	case name == "$literal":
		return operand, nil
	case name == "$absent" && operand == true:
		return absent{}, nil
	case name == "$contains" && isText:
		return regexp.Compile("(?i)" + regexp.QuoteMeta(pattern))
	case name == "$regex" && isText:
		return regexp.Compile(pattern)
	}
	return nil, fmt.Errorf("%.64q%s must be one of {$contains: TEXT}, {$regex: TEXT}, {$absent: true} and {$literal: VALUE}",
		name, textx.Hint(name, []string{"$contains", "$regex", "$absent", "$literal"}))
}
