package expression

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/cmsgate/cmsgate/event"
)

// scope holds the names that an expression can use. Its text fields are plain
// strings, because the language will not compare a named type with a literal.
type scope struct {
	ID           string    `expr:"id"`
	Type         string    `expr:"type"`
	Action       string    `expr:"action"`
	Reason       string    `expr:"reason"`
	Source       string    `expr:"source"`
	Provider     string    `expr:"provider"`
	Site         string    `expr:"site"`
	Sequence     int       `expr:"sequence"`
	Origin       string    `expr:"origin"`
	OccurredAt   time.Time `expr:"occurred_at"`
	ReceivedAt   time.Time `expr:"received_at"`
	FirstPublish bool      `expr:"first_publish"`
	Item         *item     `expr:"item"`
	Actor        *actor    `expr:"actor"`
	Message      string    `expr:"message"`
	Raw          any       `expr:"raw"`

	Title       string `expr:"title"`
	URL         string `expr:"url"`
	Description string `expr:"description"`
	Text        string `expr:"text"`
	Fields      any    `expr:"fields"`

	// Meter has a name that no expression can spell.
	Meter *meter `expr:"#meter"`

	rawJSON, fieldsJSON json.RawMessage
}

type item struct {
	Key        string `expr:"key"        json:"key"`
	Kind       string `expr:"kind"       json:"kind"`
	ID         string `expr:"id"         json:"id"`
	Locale     string `expr:"locale"     json:"locale"`
	Collection string `expr:"collection" json:"collection"`
	Version    int    `expr:"version"    json:"version"`
	Slug       string `expr:"slug"       json:"slug"`
	Title      string `expr:"title"      json:"title"`
	URL        string `expr:"url"        json:"url"`
}

type actor struct {
	Kind string `expr:"kind" json:"kind"`
	ID   string `expr:"id"   json:"id"`
}

const meterName = "#meter"

var fieldNames = map[string][]string{"item": namesIn[item](), "actor": namesIn[actor]()}

func namesIn[T any]() []string {
	var names []string
	for field := range reflect.TypeFor[T]().Fields() {
		if name := field.Tag.Get("expr"); name != "" && name != meterName {
			names = append(names, name)
		}
	}
	return names
}

func newScope(e *event.Event, content *event.Content, budget int) *scope {
	s := &scope{
		ID: e.ID, Type: string(e.Type), Action: string(e.Action), Reason: string(e.Reason),
		Source: e.Source, Provider: e.Provider, Site: e.Site, Sequence: int(e.Sequence), Origin: string(e.Origin),
		OccurredAt: e.OccurredAt, ReceivedAt: e.ReceivedAt, FirstPublish: e.FirstPublish,
		Actor: (*actor)(e.Actor), Message: e.Message,
		Meter: &meter{left: budget}, rawJSON: e.Raw,
	}
	if i := e.Item; i != nil {
		s.Item = &item{
			Key: i.Key, Kind: string(i.Kind), ID: i.ID, Locale: i.Locale, Collection: i.Collection,
			Version: int(i.Version), Slug: i.Slug, Title: i.Title, URL: i.URL,
		}
		s.Title, s.URL = i.Title, i.URL
	}
	if content != nil {
		s.Title, s.URL = cmp.Or(content.Title, s.Title), cmp.Or(content.URL, s.URL)
		s.Description, s.Text, s.fieldsJSON = content.Description, content.Text, content.Fields
	}
	return s
}

// decode fills in raw and fields, once, for the expressions that use them.
func (s *scope) decode(raw, fields bool) (err error) {
	if raw && s.Raw == nil {
		if s.Raw, err = decodeJSON(s.rawJSON); err != nil {
			return fmt.Errorf("raw is not JSON: %w", err)
		}
	}
	if fields && s.Fields == nil {
		if s.Fields, err = decodeJSON(s.fieldsJSON); err != nil {
			return fmt.Errorf("fields is not JSON: %w", err)
		}
	}
	return nil
}

func decodeJSON(encoded json.RawMessage) (value any, err error) {
	if len(encoded) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		err = decoder.Decode(&value)
	}
	return withExactNumbers(value), err
}

// withExactNumbers keeps whole numbers whole, so that a long id loses no digit.
func withExactNumbers(value any) any {
	switch typed := value.(type) {
	case json.Number:
		if whole, err := typed.Int64(); err == nil {
			return int(whole)
		}
		if fraction, err := typed.Float64(); err == nil {
			return fraction
		}
	case []any:
		for n, entry := range typed {
			typed[n] = withExactNumbers(entry)
		}
	case map[string]any:
		for key, entry := range typed {
			typed[key] = withExactNumbers(entry)
		}
	}
	return value
}
