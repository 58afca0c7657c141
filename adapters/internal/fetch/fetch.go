// Package fetch makes the bounded GET requests that readers need.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
)

// ErrTooLarge marks an answer that was cut off at its limit.
var ErrTooLarge = errors.New("the answer is too large")

// Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is where redirects, if any, ended.
	URL *url.URL
}

// Get reads at most limit bytes, counted after decompression. Its errors hold no URL.
func Get(ctx context.Context, client *http.Client, address *url.URL, header http.Header, limit int64) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "", nil)
	if err != nil {
		return Answer{}, err
	}
	request.URL = address
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("User-Agent", "cmsgate")
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, errors.Unwrap(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(body)) > limit {
		err = fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, limit>>20)
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body, URL: response.Request.URL}, err
}

// Each reads wants one by one, width at a time, and yields each such group.
func Each(ctx context.Context, wants []adapters.Want, width int,
	read func(context.Context, event.Item) (adapters.Reading, error), yield func([]adapters.Reading) error,
) error {
	for chunk := range slices.Chunk(wants, width) {
		readings := make([]adapters.Reading, len(chunk))
		group, ctx := errgroup.WithContext(ctx)
		for n, want := range chunk {
			group.Go(func() (err error) {
				readings[n], err = read(ctx, want.Item)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := yield(readings); err != nil {
			return err
		}
	}
	return nil
}
