package subscriptions

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// maxSamples is as many as Zapier's editor shows.
	maxSamples = 3
	// Samples come from up to sampleCandidates events among the log's last sampleWindow.
	sampleWindow     = 10_000
	sampleCandidates = 100
)

// Samples returns events as a subscription with a match would be sent them: the
// newest real ones or, if there are none, made-up ones.
func (a Account) Samples(ctx context.Context, match config.Match) ([]*event.Event, error) {
	filter, err := a.scoped(&match)
	if err != nil {
		return nil, err
	}
	samples, err := a.recentEvents(a.service.db.Reader(ctx), match, filter)
	if err == nil && len(samples) == 0 {
		samples = a.madeUpEvents(match, filter)
	}
	return samples[:min(len(samples), maxSamples)], err
}

func (a Account) recentEvents(q store.Querier, match config.Match, filter *ingest.Filter) ([]*event.Event, error) {
	entries, err := dedupe.Entries(q, dedupe.SelectEntries+`
		WHERE sequence > coalesce((SELECT sequence FROM events ORDER BY sequence DESC LIMIT 1 OFFSET ?), 0)
		  AND verdict = 'accepted' AND source IN (SELECT value FROM json_each(?)) AND type IN (SELECT value FROM json_each(?))
		ORDER BY sequence DESC LIMIT ?`,
		sampleWindow, asJSON[[]string]{match.Sources}, asJSON[[]event.Type]{filter.Types()}, sampleCandidates)
	if err != nil {
		return nil, err
	}
	var recent []*event.Event
	for _, entry := range entries {
		if a.settings.config.Enrich {
			if err := ingest.Enrich(q, entry); err != nil {
				return nil, err
			}
		}
		if matched, err := filter.Matches(entry.Event, nil); matched && err == nil && entry.Event.Origin != event.FromBackfill {
			recent = append(recent, entry.Event)
		}
	}
	return recent, nil
}

// madeUpEvents takes each source's own samples through the parsing that a real webhook gets.
func (a Account) madeUpEvents(match config.Match, filter *ingest.Filter) []*event.Event {
	item := event.Item{Collection: first(match.Collections), Locale: first(match.Locales)}
	events := []*event.Event{}
	for _, eventType := range filter.Types() {
		for _, name := range match.Sources {
			source, configured := a.service.ingest.Source(name)
			if !configured {
				continue
			}
			body, err := source.Adapter.Sample(adapters.Sample{Type: eventType, Item: item})
			if err != nil {
				continue // This CMS never sends that type.
			}
			e := &ingest.ArrivalOf(source, adapters.Request{Body: body, Time: time.Now()}).Event
			e.FirstPublish = e.Type == event.Published
			if filter.Selects(e) {
				events = append(events, e)
			}
		}
	}
	return events
}

func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}
