package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/document"
	"github.com/cmsgate/cmsgate/event"
)

// writeBytes bounds a request, well inside what every engine accepts or advises.
const writeBytes = 5 << 20

var errOddKey = errors.New("the item's key is empty or is not a valid document id")

type index struct {
	engine       Engine
	documents    *document.Builder
	removalBytes int
}

// entry is a record on its way, and where its outcome goes.
type entry struct {
	Record
	outcome *destinations.Outcome
}

// Apply sends removals first, so that nothing about an upsert can hold one up.
func (i *index) Apply(ctx context.Context, changes []destinations.Change) []destinations.Outcome {
	outcomes := make([]destinations.Outcome, len(changes))
	var removals, writes []entry
	for n, change := range changes {
		switch built, err := i.Document(change); {
		case err != nil:
			outcomes[n] = destinations.Outcome{Status: destinations.Refused, Detail: err.Error()}
		case built == nil:
			removals = append(removals, entry{Record{Key: change.Event.Item.Key}, &outcomes[n]})
		default:
			writes = append(writes, entry{Record{change.Event.Item.Key, built}, &outcomes[n]})
		}
	}
	deliver(ctx, split(removals, cmp.Or(i.removalBytes, writeBytes)), i.remove)
	if len(writes) == 0 {
		return outcomes
	}
	if err := i.ensureExists(ctx); err != nil {
		settle(writes, unsent(err))
	} else {
		deliver(ctx, split(writes, writeBytes), i.engine.Write)
	}
	return outcomes
}

func (i *index) remove(ctx context.Context, records []Record) (Results, error) {
	keys := make([]string, len(records))
	for n, record := range records {
		keys[n] = record.Key
	}
	return i.engine.Remove(ctx, keys)
}

// ensureExists asks before every batch: an index can be dropped at any time,
// and most engines would then create a bare one, with nothing filterable.
func (i *index) ensureExists(ctx context.Context) error {
	exists, err := i.engine.Exists(ctx)
	if err != nil {
		return fmt.Errorf("looking for the index: %w", err)
	}
	if !exists {
		if err := i.engine.Create(ctx, i.documents.Searchable); err != nil {
			return fmt.Errorf("creating the index: %w", err)
		}
	}
	return nil
}

// split groups entries into requests of at most maxBytes, or of one entry.
func split(entries []entry, maxBytes int) [][]entry {
	const separator = len("%2C")
	var requests [][]entry
	start, size := 0, 0
	for n, e := range entries {
		cost := len(e.Key) + len(e.Document) + separator
		if size += cost; size > maxBytes && n > start {
			requests, start, size = append(requests, entries[start:n]), n, cost
		}
	}
	if start < len(entries) {
		requests = append(requests, entries[start:])
	}
	return requests
}

// deliver makes the requests in turn. One that is refused as a whole is halved
// until the document at fault stands alone; any other trouble ends the attempt.
func deliver(ctx context.Context, requests [][]entry, send func(context.Context, []Record) (Results, error)) {
	for len(requests) > 0 {
		if err := ctx.Err(); err != nil {
			settle(slices.Concat(requests...), unsent(fmt.Errorf("not sent within the timeout: %w", err)))
			return
		}
		entries := requests[0]
		requests = requests[1:]
		records := make([]Record, len(entries))
		for n, e := range entries {
			records[n] = e.Record
		}
		results, err := send(ctx, records)
		if results != nil && len(results) != len(entries) {
			err = Unconfirmed(fmt.Errorf("the answer has %d results for %d documents", len(results), len(entries)))
		}
		switch outcome := OutcomeOf(err); {
		case err == nil && results != nil:
			for n := range entries {
				settle(entries[n:n+1], results[n])
			}
		case outcome.Status == destinations.Refused && len(entries) > 1:
			requests = slices.Insert(requests, 0, entries[:len(entries)/2], entries[len(entries)/2:])
		case outcome.Status == destinations.Done, outcome.Status == destinations.Refused:
			settle(entries, outcome)
		default:
			settle(entries, outcome)
			settle(slices.Concat(requests...), unsent(err))
			return
		}
	}
}

func settle(entries []entry, outcome destinations.Outcome) {
	for _, e := range entries {
		*e.outcome = outcome
		// A dead letter would leave the document searchable for good.
		if e.Document == nil && outcome.Status == destinations.Refused {
			e.outcome.Status = destinations.Failed
		}
	}
}

// unsent is the outcome of records that an error kept from being sent.
func unsent(err error) destinations.Outcome {
	outcome := OutcomeOf(err)
	outcome.Status = destinations.Failed
	return outcome
}

// Document returns nil for a removal.
func (i *index) Document(change destinations.Change) (json.RawMessage, error) {
	if item := change.Event.Item; item == nil || !event.ValidKey(item.Key) {
		return nil, errOddKey
	}
	if change.Content == nil {
		return nil, nil
	}
	return i.documents.Build(change.Event, change.Content)
}

func (i *index) Lookup(ctx context.Context, key string) (json.RawMessage, error) {
	if !event.ValidKey(key) {
		return nil, errOddKey
	}
	return i.engine.Get(ctx, key)
}

// Keys goes by ids rather than by a filter, which an index made by hand may not allow.
func (i *index) Keys(ctx context.Context, source string) ([]string, error) {
	prefix := event.KeyPrefix(source)
	var keys []string
	err := i.engine.List(ctx, func(id string) {
		if strings.HasPrefix(id, prefix) && event.ValidKey(id) {
			keys = append(keys, id)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the index: %w", err)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}
