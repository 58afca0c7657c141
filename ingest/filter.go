package ingest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/expression"
)

// Filter is a compiled `match`.
type Filter struct {
	match config.Match
	types []event.Type
	when  *expression.Condition
}

// FilterError names the key of `match` that is wrong.
type FilterError struct {
	Key string
	Err error
}

func (e *FilterError) Error() string { return e.Key + ": " + e.Err.Error() }

// NewFilter compiles a match. Its error is a *FilterError.
func NewFilter(match config.Match) (*Filter, error) {
	f := &Filter{match: match}
	var known []string
	for _, t := range append(event.Types(), event.AlertFiring, event.AlertResolved) {
		known = append(known, string(t))
	}
	for _, name := range match.Types {
		if !slices.Contains(known, strings.ToLower(name)) {
			return nil, &FilterError{"types", fmt.Errorf("%q is not an event type; %s", name, config.Suggest(name, known))}
		}
		f.types = append(f.types, event.Type(strings.ToLower(name)))
	}
	if len(f.types) == 0 {
		f.types = []event.Type{event.Published, event.Removed, event.SiteDeployed, event.SiteChanged}
	}
	if match.When != "" {
		var err error
		if f.when, err = expression.CompileCondition(match.When); err != nil {
			return nil, &FilterError{"when", err}
		}
	}
	return f, nil
}

// WithoutContent refuses a filter that asks about content, which only an index is given. Its error is a *FilterError.
func (f *Filter) WithoutContent() error {
	if f.when == nil {
		return nil
	}
	if err := f.when.WithoutContent(); err != nil {
		return &FilterError{"when", err}
	}
	return nil
}

// Types returns the event types that pass.
func (f *Filter) Types() []event.Type { return f.types }

// HasSource reports whether events of a source can pass.
func (f *Filter) HasSource(source string) bool { return allows(f.match.Sources, source) }

// NamesCollection reports whether the match lists a collection by name.
func (f *Filter) NamesCollection(collection string) bool {
	return len(f.match.Collections) > 0 && allows(f.match.Collections, collection)
}

// Selects applies all of the match but `when`.
func (f *Filter) Selects(e *event.Event) bool {
	if !f.HasSource(e.Source) || !slices.Contains(f.types, e.Type) {
		return false
	}
	return e.Item == nil || (allows(f.match.Collections, e.Item.Collection) && f.hasLocale(e.Item.Locale))
}

// hasLocale lets through an item with none, which every visitor sees.
func (f *Filter) hasLocale(locale string) bool {
	return locale == "" || allows(f.match.Locales, locale)
}

// Matches applies the whole match. content may be nil.
func (f *Filter) Matches(e *event.Event, content *event.Content) (bool, error) {
	if selected := f.Selects(e); !selected || f.when == nil {
		return selected, nil
	}
	return f.when.Matches(e, content)
}

// Objection says which part of the match keeps an event out; "" if none does. content may be nil.
func (f *Filter) Objection(e *event.Event, content *event.Content) string {
	matched, err := f.Matches(e, content)
	switch {
	case err != nil:
		return "match.when cannot be evaluated: " + err.Error()
	case matched:
		return ""
	case f.Selects(e):
		return "match.when is false"
	case !f.HasSource(e.Source):
		return fmt.Sprintf("match.sources leaves out %q", e.Source)
	case e.Item != nil && !allows(f.match.Collections, e.Item.Collection):
		return fmt.Sprintf("match.collections leaves out %q", e.Item.Collection)
	case e.Item != nil && !f.hasLocale(e.Item.Locale):
		return fmt.Sprintf("match.locales leaves out %q", e.Item.Locale)
	default:
		return fmt.Sprintf("it does not take %s events", e.Type)
	}
}

func allows(list []string, value string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(listed string) bool { return strings.EqualFold(listed, value) })
}
