package indextest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
)

const (
	done     = destinations.Done
	refused  = destinations.Refused
	failed   = destinations.Failed
	doubtful = destinations.Doubtful
)

type statuses = []destinations.Status

func all(status destinations.Status, count int) statuses {
	return slices.Repeat(statuses{status}, count)
}

// Run tests a destination against its engine.
func Run(t *testing.T, engine Engine) {
	t.Helper()
	type contract struct {
		name string
		test func(*subject)
	}
	contracts := []contract{
		{"done means applied", doneMeansApplied},
		{"a write replaces the whole document", replacesWholeDocument},
		{"removing what is absent succeeds", removesWhatIsAbsent},
		{"a missing index is created with filters", createsIndex},
		{"workers create an index together", createsIndexTogether},
		{"an index made by hand is left alone", leavesIndexAlone},
		{"a bad document is refused alone", refusesBadDocumentAlone},
		{"an odd key reaches no call", keepsOddKeysBack},
		{"keys are listed by source, over pages", listsKeys},
		{"a long document is trimmed", trimsLongDocument},
		{"requests are split by size", splitsRequests},
		{"a fault of the whole engine fails", failsOnWholeFaults},
		{"a wrong key fails", failsOnWrongKey},
		{"an unreachable engine fails", failsWhenUnreachable},
		{"an unconfirmed write is doubtful", doubtsUnconfirmedWrites},
		{"removals do not wait for writes", removesFirst},
	}
	if engine.IsPoll != nil {
		contracts = append(contracts, contract{"an unconfirmed task is doubtful", doubtsUnconfirmedTasks})
	}
	for n, c := range contracts {
		t.Run(c.name, func(t *testing.T) {
			s := &subject{T: t, Engine: engine, name: fmt.Sprintf("contract-%d", n), proxy: startProxy(t, engine.URL)}
			s.configure(s.Keys)
			c.test(s)
		})
	}
}

func doneMeansApplied(s *subject) {
	first := Upsert(1, "<b>\"quoted\"</b>\nand 日本語")
	s.applyAll(first, Upsert(2, "two"))
	want, err := s.index.Document(first)
	require.NoError(s, err)
	assert.JSONEq(s, string(want), s.lookup(Key(1)))

	s.applyAll(Upsert(3, "three"), Removal(1))
	assert.Empty(s, s.lookup(Key(1)))
	s.holds(2, 3)
}

func replacesWholeDocument(s *subject) {
	s.applyAll(Upsert(1, "withdrawn"))
	// A second field that ends in "id" must not be taken for the key.
	s.configure(s.Keys, "document: {item_id: item.id}")
	s.applyAll(Upsert(1, "withdrawn"))
	assert.Contains(s, s.lookup(Key(1)), `"item_id"`)
	assert.NotContains(s, s.lookup(Key(1)), "withdrawn")
}

func removesWhatIsAbsent(s *subject) {
	s.applyAll(Removal(1))
	assert.Empty(s, s.lookup(Key(1)))
	s.holds()

	s.applyAll(Upsert(2, "two"))
	s.applyAll(Removal(1))
	assert.Equal(s, []string{Key(2)}, s.Admin.Filter(s.T, s.name, "source", "blog"), "the first removal left no bare index")
}

func createsIndex(s *subject) {
	other := Upsert(2, "zwei")
	other.Event.Source, other.Event.Item.Locale, other.Event.Item.Collection = "docs", "de", "guides"
	other.Event.Complete()
	for range 2 {
		s.applyAll(Upsert(1, "one"), other)
		for field, value := range map[string]string{"source": "blog", "locale": "en-us", "collection": "posts"} {
			assert.Equal(s, []string{Key(1)}, s.Admin.Filter(s.T, s.name, field, value), field)
		}
		s.Admin.Drop(s.T, s.name)
	}
}

func createsIndexTogether(s *subject) {
	var workers sync.WaitGroup
	for id := range 3 {
		workers.Go(func() {
			assert.Equal(s, []destinations.Outcome{{Status: done}}, s.index.Apply(s.Context(), []destinations.Change{Upsert(id, "text")}))
		})
	}
	workers.Wait()
	assert.Len(s, s.Admin.Filter(s.T, s.name, "source", "blog"), 3)
}

func leavesIndexAlone(s *subject) {
	s.Admin.CreateByHand(s.T, s.name)
	settings := s.Admin.Settings(s.T, s.name)
	s.applyAll(Upsert(1, "one"), Upsert(2, "two"))
	s.holds(1, 2)
	s.applyAll(Removal(1), Removal(2))
	assert.Equal(s, settings, s.Admin.Settings(s.T, s.name))
	assert.NotEmpty(s, s.lookup("foreign"))
}

func refusesBadDocumentAlone(s *subject) {
	s.configure(s.Keys, fmt.Sprintf("document: {title: title, %s: fields.value}", s.BadField))
	with := func(id int, value string) destinations.Change {
		change := Upsert(id, "")
		change.Content.Fields = json.RawMessage(`{"value":` + value + `}`)
		return change
	}
	s.applyAll(with(9, s.GoodValue))
	outcomes := s.apply(statuses{done, refused, done, done, refused, done},
		with(1, s.GoodValue), with(2, s.BadValue), with(3, s.GoodValue), with(4, s.GoodValue), with(5, "not JSON"), Removal(9))
	assert.Contains(s, outcomes[1].Detail, s.BadReason)
	s.holds(1, 3, 4)
}

func keepsOddKeysBack(s *subject) {
	s.applyAll(Upsert(1, "one"))
	var calls atomic.Int32
	s.proxy.on(always, counted(&calls, passOn))
	for _, key := range []string{"", "..", "a/b", "*", "x," + Key(1), "x] || id:!=[x", "é", strings.Repeat("k", 600)} {
		removal, upsert := Removal(2), Upsert(3, "three")
		removal.Event.Item.Key, upsert.Event.Item.Key = key, key
		s.apply(all(refused, 2), removal, upsert)
		_, err := s.index.Lookup(s.Context(), key)
		assert.Error(s, err)
	}
	assert.Empty(s, s.index.Apply(s.Context(), nil))
	assert.Zero(s, calls.Load())
	s.holds(1)
}

func listsKeys(s *subject) {
	s.configure(s.Keys, "document: {title: title}")
	similar := Upsert(0, "")
	similar.Event.Source = "blog_2"
	similar.Event.Complete()
	upserts, removals, ids := []destinations.Change{similar}, []destinations.Change{}, []int{}
	for id := range 1100 {
		upserts, removals, ids = append(upserts, Upsert(id, "")), append(removals, Removal(id)), append(ids, id)
	}
	var writes atomic.Int32
	s.proxy.on(s.IsWrite, counted(&writes, passOn))
	s.applyAll(upserts...)
	assert.EqualValues(s, 1, writes.Load(), "small documents share a request")
	s.holds(ids...)

	s.applyAll(removals...)
	s.holds()
	assert.NotEmpty(s, s.lookup(similar.Event.Item.Key))
}

func trimsLongDocument(s *subject) {
	s.applyAll(Upsert(1, strings.Repeat("日本語 <&> \"text\" ", 60_000)), Upsert(2, "two"))
	var stored struct{ Title, Text string }
	require.NoError(s, json.Unmarshal([]byte(s.lookup(Key(1))), &stored))
	assert.Equal(s, "Post 1", stored.Title)
	assert.Greater(s, len(stored.Text), 5000)
	assert.Less(s, len(stored.Text), 1_000_000)
	assert.NotContains(s, stored.Text, "\uFFFD")
}
