package agility

import (
	"context"
	"errors"
	"maps"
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
	var singles []adapters.Want
	for in, group := range groups {
		if in.name != "" && len(group) >= fewestForList {
			var err error
			if group, err = i.readList(ctx, in, group, yield); err != nil {
				return err
			}
		}
		singles = append(singles, group...)
	}
	return fetch.Each(ctx, singles, singlesAtOnce, i.readOne, yield)
}

func (i *instance) readOne(ctx context.Context, item event.Item) (adapters.Reading, error) {
	endpoint := "item"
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
// than asking for each item. It returns the wants that it has not answered.
func (i *instance) readList(ctx context.Context, in container, wants []adapters.Want, yield func([]adapters.Reading) error) ([]adapters.Want, error) {
	open := make(map[string]adapters.Want, len(wants))
	for _, want := range wants {
		open[want.Item.ID] = want
	}
	query := unlinked()
	query.Set("take", strconv.Itoa(listPageSize))
	for skip, total := 0, 1; skip < total; {
		if (total-skip)/listPageSize >= len(open) {
			return slices.Collect(maps.Values(open)), nil
		}
		query.Set("skip", strconv.Itoa(skip))
		page, err := i.api.get(ctx, query, in.locale, "list", in.name)
		if isNotFound(err) {
			break // An empty list may answer so.
		}
		if _, alone := errors.AsType[*answerError](err); err != nil && !alone {
			return nil, err
		}
		records := page.Get("items").Array()
		if total = int(page.Get("totalCount").Int()); err != nil || (len(records) == 0 && skip < total) {
			return slices.Collect(maps.Values(open)), nil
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
			return nil, err
		}
	}
	return yieldAbsent(open, yield)
}

// yieldAbsent answers for items that a whole list lacked, and returns those that need confirming.
func yieldAbsent(missing map[string]adapters.Want, yield func([]adapters.Reading) error) (unsure []adapters.Want, err error) {
	var absent []adapters.Reading
	for _, want := range missing {
		if want.ConfirmAbsence {
			unsure = append(unsure, want)
		} else {
			absent = append(absent, adapters.Reading{Item: want.Item})
		}
	}
	return unsure, yield(absent)
}
