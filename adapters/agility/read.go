package agility

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/fetch"
	"github.com/cmsgate/cmsgate/event"
)

const (
	listPageSize = 250
	// fewestForList is how many items of one container make its list worth a try.
	fewestForList = 5
	singlesAtOnce = 5
	// mostSingles ends a call after about five seconds of single reads.
	mostSingles = 50
)

// unlinked asks for links as references. Each linked item is read, and kept up
// to date, on its own: a copy inlined in its parent could lag separately.
func unlinked() url.Values { return url.Values{"contentLinkDepth": {"0"}} }

type container struct{ locale, name string }

func (i *instance) Read(ctx context.Context, wants []adapters.Want, yield func([]adapters.Reading) error) error {
	groups := map[container][]adapters.Want{}
	for _, want := range wants {
		in := container{want.Item.Locale, want.Item.Collection}
		groups[in] = append(groups[in], want)
	}
	answered := map[string]bool{}
	noting := func(readings []adapters.Reading) error {
		for _, reading := range readings {
			answered[reading.Item.Key] = true
		}
		return yield(readings)
	}
	for in, group := range groups {
		if in.name != "" && len(group) >= fewestForList {
			if err := i.readList(ctx, in, group, noting); err != nil {
				return err
			}
		}
	}
	singles := slices.DeleteFunc(slices.Clone(wants), func(want adapters.Want) bool { return answered[want.Item.Key] })
	return fetch.Each(ctx, singles[:min(len(singles), mostSingles)], singlesAtOnce, i.readOne, yield)
}

func (i *instance) readOne(ctx context.Context, want adapters.Want) (adapters.Reading, error) {
	item, endpoint := want.Item, "item"
	if item.Kind == event.KindPage {
		endpoint = "page"
	}
	record, err := i.api.get(ctx, unlinked(), item.Locale, endpoint, item.ID)
	if isNotFound(err) {
		return adapters.Reading{Item: item}, nil
	}
	reading := readRecord(item.Kind, item.Locale, record)
	if err == nil && reading.Item.ID != item.ID {
		err = errUnexpected
	}
	if _, alone := errors.AsType[*answerError](err); alone {
		return adapters.Reading{Item: item, Err: err}, nil
	}
	reading.Item.Key = item.Key
	return reading, err
}

// readList pages through a container for as long as that takes fewer requests
// than asking for each item.
func (i *instance) readList(ctx context.Context, in container, wants []adapters.Want, yield func([]adapters.Reading) error) error {
	open := make(map[string]adapters.Want, len(wants))
	for _, want := range wants {
		open[want.Item.ID] = want
	}
	query := unlinked()
	query.Set("take", strconv.Itoa(listPageSize))
	for skip, total := 0, 1; skip < total; {
		if (total-skip)/listPageSize >= len(open) {
			return nil
		}
		query.Set("skip", strconv.Itoa(skip))
		page, err := i.api.get(ctx, query, in.locale, "list", in.name)
		if isNotFound(err) {
			break // An empty list may answer so.
		}
		if _, alone := errors.AsType[*answerError](err); alone {
			return nil // Its items are asked for one by one.
		} else if err != nil {
			return err
		}
		records := page.Get("items").Array()
		if total = int(page.Get("totalCount").Int()); !page.Get("totalCount").Exists() || (len(records) == 0 && skip < total) {
			return nil
		}
		skip += len(records)
		var readings []adapters.Reading
		for _, record := range records {
			id := recordID(event.KindContent, record)
			if want, wanted := open[id]; wanted {
				delete(open, id)
				reading := readRecord(event.KindContent, in.locale, record)
				reading.Item.Key = want.Item.Key
				readings = append(readings, reading)
			}
		}
		if err := yield(readings); err != nil {
			return err
		}
	}
	var absent []adapters.Reading
	for _, want := range open {
		if !want.ConfirmAbsence {
			absent = append(absent, adapters.Reading{Item: want.Item})
		}
	}
	return yield(absent)
}
