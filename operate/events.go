package operate

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// PageSize is how many rows a list has unless the caller says otherwise.
const PageSize = 50

// Verdicts lists what an entry's verdict can be.
func Verdicts() []dedupe.Verdict {
	return []dedupe.Verdict{dedupe.Accepted, dedupe.Duplicate, dedupe.Stale, dedupe.Held, dedupe.Unreadable, dedupe.Replayed}
}

// Entry is one row of the log: a delivery, or an event that the gateway let through itself.
type Entry struct {
	event.Event
	Verdict    dedupe.Verdict `json:"verdict"`
	Detail     string         `json:"detail,omitempty" doc:"Why it got that verdict."`
	DeliveryID string         `json:"delivery_id,omitempty"`
	Outcomes   []Outcome      `json:"outcomes,omitempty" doc:"How its finished jobs ended. Subscriptions have logs of their own."`
	Body       string         `json:"body,omitempty" doc:"What an unreadable delivery held."`
}

// Outcome is how one destination's job ended.
type Outcome struct {
	Destination string       `json:"destination"`
	Ending      queue.Ending `json:"ending" enum:"done,dead,filtered,superseded,discarded"`
	At          time.Time    `json:"at"`
	Attempts    int64        `json:"attempts"`
	Detail      string       `json:"detail,omitempty"`
}

func outcomeOf(o queue.Outcome) Outcome {
	return Outcome{Destination: o.Destination, Ending: o.Ending, At: store.TimeFrom(o.At), Attempts: o.Attempts, Detail: o.Detail}
}

// Subject names what the entry is about, as well as is known.
func (e Entry) Subject() string {
	if e.Item == nil {
		return e.Message
	}
	return NameOf(e.Item)
}

// NameOf returns an item's title or, failing that, its kind and id.
func NameOf(item *event.Item) string {
	return cmp.Or(item.Title, strings.TrimSpace(strings.Join([]string{cmp.Or(item.Collection, string(item.Kind)), item.ID, item.Locale}, " ")))
}

// describe gives entries their outcomes, and the title and URL that are known by now.
func describe(q store.Querier, logged ...*dedupe.Entry) ([]Entry, error) {
	entries := make([]Entry, len(logged))
	for n, entry := range logged {
		outcomes, err := queue.OutcomesOf(q, entry.Event.Sequence)
		if err = cmp.Or(err, ingest.Enrich(q, entry)); err != nil {
			return nil, err
		}
		entries[n] = Entry{Event: *entry.Event, Verdict: entry.Verdict, Detail: entry.Detail, DeliveryID: entry.DeliveryID, Body: string(entry.Body)}
		for _, outcome := range outcomes {
			entries[n].Outcomes = append(entries[n].Outcomes, outcomeOf(outcome))
		}
	}
	return entries, nil
}

// EventQuery selects entries of the log.
type EventQuery struct {
	Source  string `query:"source"`
	Type    string `query:"type"`
	Verdict string `query:"verdict"`
	Search  string `query:"search" doc:"Part of a title, URL or key, or a whole event id or delivery id."`
	Since   string `query:"since"  doc:"A duration such as 2h, a date, or an RFC 3339 time."`
	Before  int64  `query:"before" minimum:"0" doc:"The \"older\" of the previous page."`
	After   int64  `query:"after"  minimum:"0" doc:"The \"newer\" of the previous page, to get what has come since."`
	Limit   int    `query:"limit"  minimum:"1" maximum:"200" default:"50"`
}

// Values is the query as a URL holds it.
func (query EventQuery) Values() url.Values {
	values := url.Values{}
	for key, text := range map[string]string{"source": query.Source, "type": query.Type, "verdict": query.Verdict, "search": query.Search, "since": query.Since} {
		if text != "" {
			values.Set(key, text)
		}
	}
	for key, number := range map[string]int64{"before": query.Before, "after": query.After, "limit": int64(query.Limit)} {
		if number != 0 {
			values.Set(key, strconv.FormatInt(number, 10))
		}
	}
	return values
}

// EventPage is a part of the log.
type EventPage struct {
	Events []Entry `json:"events" doc:"Newest first, without their raw bodies."`
	Older  int64   `json:"older,omitempty" doc:"Set if older entries were not looked at. A search is bounded, so this can be set on an empty page."`
	Newer  int64   `json:"newer" doc:"The least sequence that was not looked at."`

	Refusals []gateway.Refusal `json:"refusals" doc:"Requests to the source that were refused since start-up, and so are not in the log."`
}

// maxQuery bounds the text that is searched for, or asked about.
const maxQuery = 2048

func (query EventQuery) criteria() (c dedupe.Criteria, err error) {
	c = dedupe.Criteria{Source: strings.ToLower(query.Source), Text: strings.TrimSpace(query.Search)}
	if len(c.Text) > maxQuery {
		return c, invalid("search: is longer than %d bytes", maxQuery)
	}
	if query.Since != "" {
		since, err := parseSince(query.Since)
		if err != nil {
			return c, err
		}
		c.Since = store.TimeOf(since)
	}
	if c.Type, err = choice("type", query.Type, event.Types()); err != nil {
		return c, err
	}
	c.Verdict, err = choice("verdict", query.Verdict, Verdicts())
	return c, err
}

// choice returns the word that text is, in any letter case, or "" for none.
func choice[Word ~string](key, text string, words []Word) (Word, error) {
	word := Word(strings.ToLower(text))
	if word == "" || slices.Contains(words, word) {
		return word, nil
	}
	return "", invalid("%s: %q is not known; %s", key, text, config.Suggest(text, Texts(words)))
}

// Events returns a page of the log.
func (s *Service) Events(ctx context.Context, query EventQuery) (page EventPage, err error) {
	criteria, err := query.criteria()
	if err != nil {
		return page, err
	}
	q, limit := s.parts.DB.Reader(ctx), cmp.Or(query.Limit, PageSize)
	last, err := dedupe.LastBefore(q, cmp.Or(query.Before, math.MaxInt64))
	if err != nil {
		return page, err
	}
	var found []*dedupe.Entry
	if query.After == 0 {
		found, page.Older, err = dedupe.SearchBack(q, criteria, last+1, limit)
	} else {
		found, last, err = dedupe.SearchOn(q, criteria, query.After-1, last, limit)
		slices.Reverse(found)
	}
	if err != nil {
		return page, err
	}
	page.Refusals = slices.DeleteFunc(s.refusals(), func(r gateway.Refusal) bool {
		return (criteria.Source != "" && r.Source != criteria.Source) || store.TimeOf(r.Last) < criteria.Since
	})
	page.Newer = max(last+1, query.After)
	page.Events, err = describe(q, found...)
	return page, err
}

// EventRef names one entry.
type EventRef struct {
	Sequence int64 `path:"sequence"`
}

// Event returns one entry, with what the CMS sent.
func (s *Service) Event(ctx context.Context, ref EventRef) (Entry, error) {
	q := s.parts.DB.Reader(ctx)
	entry, err := entryAt(q, ref.Sequence)
	if entry == nil {
		return Entry{}, cmp.Or(err, notFound("no event has sequence %d; it may have been pruned", ref.Sequence))
	}
	entries, err := describe(q, entry)
	if err != nil {
		return Entry{}, err
	}
	return entries[0], nil
}

// entryAt returns nil for an entry that is not there, since pruning goes on beside every task.
func entryAt(q store.Querier, sequence int64) (*dedupe.Entry, error) {
	entries, err := dedupe.Entries(q, dedupe.SelectEntries+`WHERE sequence = ?`, sequence)
	if len(entries) == 0 {
		return nil, err
	}
	return entries[0], nil
}
