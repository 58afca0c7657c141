package meilisearch

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

const shortestPoll = 3 * time.Millisecond

// task is a write. Meilisearch answers 202 to it and may fail it later.
type task struct {
	Status string
	Error  struct{ Code, Message string }
}

// run sends a write to a path of the index, and returns its task once that has ended.
func (i *index) run(ctx context.Context, method, path string, body any) (finished task, err error) {
	var accepted struct{ TaskUID *int64 }
	if err := i.api.SendJSON(ctx, method, i.path+path, body).Decode(&accepted); err != nil {
		return finished, err
	}
	if accepted.TaskUID == nil {
		return finished, engine.Unconfirmed(errors.New("the answer names no task"))
	}
	err = engine.Await(ctx, shortestPoll, func() (bool, error) {
		err := i.api.Get(ctx, fmt.Sprintf("tasks/%d", *accepted.TaskUID)).Decode(&finished)
		return slices.Contains([]string{"succeeded", "failed", "canceled"}, finished.Status), err
	})
	return finished, err
}

func (t task) err() error {
	switch t.Status {
	case "succeeded":
		return nil
	case "canceled":
		return errors.New("the task was canceled in Meilisearch")
	default:
		return fmt.Errorf("%s: %s", t.Error.Code, t.Error.Message)
	}
}

var (
	documentFault = regexp.MustCompile(`^(invalid_document_|missing_document_id|invalid_vector|(document|max)_fields_limit)`)
	namedDocument = regexp.MustCompile("document with (?:the )?id:? [`\"]*([\\w-]+)")
)

// blames reports whether the task failed because of one of the records.
// Meilisearch merges neighbouring tasks, and can fail them all for a document of one.
func (t task) blames(records []engine.Record) bool {
	named := namedDocument.FindStringSubmatch(t.Error.Message)
	return documentFault.MatchString(t.Error.Code) &&
		(named == nil || slices.ContainsFunc(records, func(r engine.Record) bool { return r.Key == named[1] }))
}
