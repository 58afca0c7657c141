package indextest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Store is the state of a fake engine, and its Admin.
type Store struct {
	sync.Mutex
	Indexes map[string]*StoredIndex
}

// StoredIndex is one index of a fake engine.
type StoredIndex struct {
	Filterable []string
	// Settings is whatever the index was last set up with.
	Settings  string
	Documents map[string]json.RawMessage
}

// Ensure returns an index, which it creates bare if need be. The caller holds the lock.
func (s *Store) Ensure(index string) *StoredIndex {
	if s.Indexes == nil {
		s.Indexes = map[string]*StoredIndex{}
	}
	if s.Indexes[index] == nil {
		s.Indexes[index] = &StoredIndex{Documents: map[string]json.RawMessage{}}
	}
	return s.Indexes[index]
}

// CreateByHand implements Admin.
func (s *Store) CreateByHand(_ *testing.T, index string) {
	s.Lock()
	defer s.Unlock()
	created := s.Ensure(index)
	created.Settings, created.Documents["foreign"] = "by hand", json.RawMessage(`{"id":"foreign"}`)
}

// Settings implements Admin.
func (s *Store) Settings(_ *testing.T, index string) string {
	s.Lock()
	defer s.Unlock()
	return s.Indexes[index].Settings
}

// Filter implements Admin.
func (s *Store) Filter(t *testing.T, index, field, value string) (ids []string) {
	t.Helper()
	s.Lock()
	defer s.Unlock()
	require.Contains(t, s.Indexes[index].Filterable, field)
	for id, document := range s.Indexes[index].Documents {
		var fields map[string]any
		require.NoError(t, json.Unmarshal(document, &fields))
		if fields[field] == value {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Drop implements Admin.
func (s *Store) Drop(_ *testing.T, index string) {
	s.Lock()
	defer s.Unlock()
	delete(s.Indexes, index)
}

// Guard serves a fake's routes under the lock, to requests for which allowed is true.
func (s *Store) Guard(routes http.Handler, denial int, allowed func(http.Header) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !allowed(r.Header) {
			Fail(w, denial, "Invalid API key")
			return
		}
		s.Lock()
		defer s.Unlock()
		routes.ServeHTTP(w, r)
	})
}

// Fail writes an error as Algolia and Typesense do.
func Fail(w http.ResponseWriter, status int, message string) {
	http.Error(w, fmt.Sprintf(`{"message": %q}`, message), status)
}
