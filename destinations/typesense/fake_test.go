package typesense_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/cmsgate/cmsgate/destinations/indextest"
)

// fake follows Typesense's API reference.
type fake struct {
	indextest.Store
	// types holds each field's type, by "collection.field", as first seen.
	types map[string]reflect.Type
	// required is a field that every collection's schema demands.
	required string
}

func startFake(t *testing.T, required string) (*fake, string) {
	t.Helper()
	f := &fake{types: map[string]reflect.Type{}, required: required}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /collections", f.create)
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, *indextest.StoredIndex){
		"GET /collections/{name}":                   describe,
		"POST /collections/{name}/documents/import": f.importLines,
		"GET /collections/{name}/documents/export":  export,
		"GET /collections/{name}/documents/{id}":    getDocument,
		"DELETE /collections/{name}/documents":      deleteByFilter,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if collection := f.Indexes[r.PathValue("name")]; collection != nil {
				handle(w, r, collection)
			} else {
				indextest.Fail(w, http.StatusNotFound, "Not Found")
			}
		})
	}
	server := httptest.NewServer(f.Guard(routes, http.StatusUnauthorized, func(h http.Header) bool {
		return h.Get("X-TYPESENSE-API-KEY") == "right"
	}))
	t.Cleanup(server.Close)
	return f, server.URL
}

func (f *fake) create(w http.ResponseWriter, r *http.Request) {
	var schema struct {
		Name   string
		Fields []struct{ Name string }
	}
	switch err := json.NewDecoder(r.Body).Decode(&schema); {
	case err != nil:
		indextest.Fail(w, http.StatusBadRequest, "Bad JSON.")
	case f.Indexes[schema.Name] != nil:
		indextest.Fail(w, http.StatusConflict, "A collection with that name already exists.")
	default:
		collection := f.Ensure(schema.Name)
		for _, field := range schema.Fields {
			collection.Filterable = append(collection.Filterable, field.Name)
		}
		http.Error(w, "{}", http.StatusCreated)
	}
}

func describe(w http.ResponseWriter, r *http.Request, _ *indextest.StoredIndex) {
	fmt.Fprintf(w, `{"name":%q}`, r.PathValue("name"))
}

func (f *fake) importLines(w http.ResponseWriter, r *http.Request, collection *indextest.StoredIndex) {
	body, _ := io.ReadAll(r.Body)
	var results []string
	for line := range bytes.Lines(body) {
		id, problem := f.check(r.PathValue("name"), line)
		if collection.Documents[id] != nil && r.FormValue("action") != "upsert" {
			problem = "A document with this id already exists."
		}
		if problem == "" {
			collection.Documents[id] = line
			results = append(results, `{"success":true}`)
		} else {
			echo, _ := json.Marshal(string(line))
			results = append(results, fmt.Sprintf(`{"code":400,"document":%s,"error":%q,"success":false}`, echo, problem))
		}
	}
	fmt.Fprint(w, strings.Join(results, "\n"))
}

func (f *fake) check(collection string, line []byte) (id, problem string) {
	var fields map[string]any
	if json.Unmarshal(line, &fields) != nil {
		return "", "Bad JSON."
	}
	if f.required != "" && fields[f.required] == nil {
		return "", "Field `" + f.required + "` has been declared in the schema, but is not found in the document."
	}
	for name, value := range fields {
		if known := f.types[collection+"."+name]; known != nil && known != reflect.TypeOf(value) {
			return "", fmt.Sprintf("Field `%s` must be a %s.", name, known)
		}
		f.types[collection+"."+name] = reflect.TypeOf(value)
	}
	return fields["id"].(string), ""
}

func export(w http.ResponseWriter, _ *http.Request, collection *indextest.StoredIndex) {
	for id := range collection.Documents {
		fmt.Fprintf(w, "{\"id\":%q}\n", id)
	}
}

func getDocument(w http.ResponseWriter, r *http.Request, collection *indextest.StoredIndex) {
	if document, found := collection.Documents[r.PathValue("id")]; found {
		_, _ = w.Write(document)
	} else {
		indextest.Fail(w, http.StatusNotFound, "Could not find a document with id: "+r.PathValue("id"))
	}
}

var idFilter = regexp.MustCompile(`^id:\[([\w,-]+)\]$`)

func deleteByFilter(w http.ResponseWriter, r *http.Request, collection *indextest.StoredIndex) {
	filter := idFilter.FindStringSubmatch(r.FormValue("filter_by"))
	if filter == nil || len(r.URL.RawQuery) > 4000 {
		indextest.Fail(w, http.StatusBadRequest, "Could not parse the filter query, or it is too long.")
		return
	}
	before := len(collection.Documents)
	for id := range strings.SplitSeq(filter[1], ",") {
		delete(collection.Documents, id)
	}
	fmt.Fprintf(w, `{"num_deleted":%d}`, before-len(collection.Documents))
}
