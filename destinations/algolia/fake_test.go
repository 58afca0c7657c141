package algolia_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/cmsgate/cmsgate/destinations/indextest"
)

const (
	recordLimit = 10_000
	// lagPolls is how often a task is reported as not yet published.
	lagPolls = 1
)

// fake follows Algolia's Search API reference. A write takes effect only once
// its task, or a later one, has been polled to its end.
type fake struct {
	indextest.Store
	tasks     []*task
	published int
}

type task struct {
	apply func()
	polls int
}

func startFake(t *testing.T) (*fake, string) {
	t.Helper()
	f := &fake{}
	routes := http.NewServeMux()
	routes.HandleFunc("PUT /1/indexes/{index}/settings", f.setSettings)
	routes.HandleFunc("POST /1/indexes/{index}/batch", f.batch)
	routes.HandleFunc("GET /1/indexes/{index}/task/{id}", f.poll)
	routes.HandleFunc("GET /1/indexes/{index}/settings", f.existing(func(w http.ResponseWriter, _ *http.Request, _ *indextest.StoredIndex) {
		fmt.Fprint(w, `{"hitsPerPage":20}`)
	}))
	routes.HandleFunc("GET /1/indexes/{index}/{id}", f.existing(getRecord))
	routes.HandleFunc("POST /1/indexes/{index}/browse", f.existing(browse))
	server := httptest.NewServer(f.Guard(routes, http.StatusForbidden, func(h http.Header) bool {
		return h.Get("x-algolia-application-id") == "APP1" && h.Get("x-algolia-api-key") == "right"
	}))
	t.Cleanup(server.Close)
	return f, server.URL
}

func (f *fake) existing(handle func(http.ResponseWriter, *http.Request, *indextest.StoredIndex)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if index := f.Indexes[r.PathValue("index")]; index != nil {
			handle(w, r, index)
		} else {
			indextest.Fail(w, http.StatusNotFound, "Index does not exist")
		}
	}
}

func decode(w http.ResponseWriter, r *http.Request, body any) bool {
	err := json.NewDecoder(r.Body).Decode(body)
	if err != nil {
		indextest.Fail(w, http.StatusBadRequest, "Invalid JSON")
	}
	return err == nil
}

// enqueue accepts a write. Any write creates its index.
func (f *fake) enqueue(w http.ResponseWriter, r *http.Request, apply func(*indextest.StoredIndex)) {
	name := r.PathValue("index")
	fmt.Fprintf(w, `{"taskID":%d}`, len(f.tasks))
	f.tasks = append(f.tasks, &task{apply: func() { apply(f.Ensure(name)) }})
}

func (f *fake) poll(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	if f.tasks[id].polls++; f.tasks[id].polls <= lagPolls {
		fmt.Fprint(w, `{"status":"notPublished"}`)
		return
	}
	for ; f.published <= id; f.published++ {
		f.tasks[f.published].apply()
	}
	fmt.Fprint(w, `{"status":"published"}`)
}

func (f *fake) setSettings(w http.ResponseWriter, r *http.Request) {
	var settings struct{ AttributesForFaceting, SearchableAttributes []string }
	if decode(w, r, &settings) {
		f.enqueue(w, r, func(index *indextest.StoredIndex) {
			index.Filterable, index.Settings = settings.AttributesForFaceting, fmt.Sprint(settings)
		})
	}
}

func (f *fake) batch(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		Requests []struct {
			Action string
			Body   json.RawMessage
		}
	}
	if !decode(w, r, &batch) {
		return
	}
	changes := map[string]json.RawMessage{}
	for n, request := range batch.Requests {
		var record struct {
			ObjectID string
			Geoloc   struct{ Lat, Lng float64 } `json:"_geoloc"`
		}
		problem := ""
		switch err := json.Unmarshal(request.Body, &record); {
		case err != nil:
			problem = "Invalid _geoloc attribute"
		case record.ObjectID == "":
			problem = "Missing objectID"
		case len(request.Body) > recordLimit:
			problem = fmt.Sprintf("Record at the position %d objectID=%s is too big size=%d/%d bytes", n, record.ObjectID, len(request.Body), recordLimit)
		case request.Action == "updateObject":
			changes[record.ObjectID] = request.Body
		case request.Action == "deleteObject":
			changes[record.ObjectID] = nil
		default:
			problem = "Unexpected action"
		}
		if problem != "" {
			indextest.Fail(w, http.StatusBadRequest, problem)
			return
		}
	}
	f.enqueue(w, r, func(index *indextest.StoredIndex) {
		maps.Copy(index.Documents, changes)
		maps.DeleteFunc(index.Documents, func(_ string, record json.RawMessage) bool { return record == nil })
	})
}

func getRecord(w http.ResponseWriter, r *http.Request, index *indextest.StoredIndex) {
	if record, found := index.Documents[r.PathValue("id")]; found {
		_, _ = w.Write(record)
	} else {
		indextest.Fail(w, http.StatusNotFound, "ObjectID does not exist")
	}
}

func browse(w http.ResponseWriter, r *http.Request, index *indextest.StoredIndex) {
	type hit struct {
		ObjectID string `json:"objectID"`
	}
	var request struct{ Cursor string }
	var page struct {
		Hits   []hit  `json:"hits"`
		Cursor string `json:"cursor,omitempty"`
	}
	if !decode(w, r, &request) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(index.Documents)) {
		if len(page.Hits) == 1000 {
			page.Cursor = id
			break
		}
		if id >= request.Cursor {
			page.Hits = append(page.Hits, hit{id})
		}
	}
	_ = json.NewEncoder(w).Encode(page)
}
