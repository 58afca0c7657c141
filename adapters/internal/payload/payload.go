// Package payload reads the JSON of webhooks leniently, so that a new field or
// a changed type at the CMS does not cost an event.
package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth bounds the nesting of a body. Real ones have two levels.
const MaxDepth = 64

// Object checks that body is one JSON object. It returns it parsed, and as
// valid UTF-8 JSON that can be embedded in an event.
func Object(body []byte) (gjson.Result, json.RawMessage, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if !utf8.Valid(body) {
		body = bytes.ToValidUTF8(body, []byte("\uFFFD"))
	}
	switch {
	case tooDeep(body):
		return gjson.Result{}, nil, fmt.Errorf("the body is nested more than %d levels deep", MaxDepth)
	case !gjson.ValidBytes(body):
		return gjson.Result{}, nil, errors.New("the body is not valid JSON")
	case body[0] != '{':
		return gjson.Result{}, nil, errors.New("the body is not a JSON object")
	}
	return gjson.ParseBytes(body), body, nil
}

func tooDeep(body []byte) bool {
	depth, quoted := 0, false
	for n := 0; n < len(body) && depth <= MaxDepth; n++ {
		switch b := body[n]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			n++
		case quoted:
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		}
	}
	return depth > MaxDepth
}

// Text returns a string or a number as text, and anything else as "".
func Text(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return strings.TrimSpace(value.Str)
	case gjson.Number:
		return value.Raw
	default:
		return ""
	}
}

// Count returns a whole number above 0, whether or not it is quoted, or else 0.
func Count(value gjson.Result) int64 {
	number, err := strconv.ParseInt(strings.TrimSuffix(Text(value), ".0"), 10, 64)
	if err != nil {
		return 0
	}
	return max(number, 0)
}

// ID returns Count as text, and "" for 0, which is never an item.
func ID(value gjson.Result) string {
	if number := Count(value); number > 0 {
		return strconv.FormatInt(number, 10)
	}
	return ""
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700"}

// Time reads an ISO 8601 time; one with no zone is UTC. It returns the zero
// time for anything else, and for placeholders such as year 1, 1970 or 9999.
func Time(value gjson.Result) time.Time {
	text := strings.Replace(Text(value), " ", "T", 1)
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil && parsed.Year() >= 2000 && parsed.Year() < 2200 {
			return parsed.UTC()
		}
	}
	return time.Time{}
}
