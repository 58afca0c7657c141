package dedupe_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

func TestTheLogKeepsEveryFieldOfAnEvent(t *testing.T) {
	whole := event.Event{
		ID: "evt_1", Type: event.Removed, Action: event.Remove, Reason: event.Deleted, Source: "blog", Provider: "willo", Site: "b7e2",
		Sequence: 7, Origin: event.FromWebhook, OccurredAt: noon.Add(100 * time.Nanosecond), ReceivedAt: noon.Add(time.Second), FirstPublish: true,
		Item:  &event.Item{Key: "key", Kind: event.KindPage, ID: "412", Locale: "en", Collection: "c", Version: 3, Slug: "s", Title: "<T>", URL: "/new"},
		Actor: &event.Actor{Kind: "user", ID: "1"}, Message: "hello", Raw: json.RawMessage(`{"a": 1}`), PreviousURL: "/old",
	}
	for field, value := range reflect.ValueOf(whole).Fields() {
		require.False(t, value.IsZero(), "give the new field %s a value here, and a place in the log", field.Name)
	}
	entry := &dedupe.Entry{Event: &whole, Verdict: dedupe.Stale, Item: 2, Previous: 5, DeliveryID: "d", Detail: "why"}
	f := newFixture(t)
	require.NoError(t, f.db.Write(t.Context(), func(tx *store.Tx) error { return dedupe.Append(tx, entry) }))

	read, err := dedupe.EntryAt(f.db.Reader(t.Context()), 7)
	require.NoError(t, err)
	assert.Equal(t, entry, read)
}
