// Package fetch makes the bounded GET requests that readers need.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/adapters"
)

// errTooLarge marks an answer that was cut off at its limit.
var errTooLarge = errors.New("the answer is too large")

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
		err = fmt.Errorf("%w: the limit is %d MiB", errTooLarge, limit>>20)
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body, URL: response.Request.URL}, err
}

// Each reads wants one by one, width at a time, and yields each such group. An
// error of read ends it, once the rest of that group has been yielded.
func Each(ctx context.Context, wants []adapters.Want, width int,
	read func(context.Context, adapters.Want) (adapters.Reading, error), yield func([]adapters.Reading) error,
) error {
	for chunk := range slices.Chunk(wants, width) {
		var (
			group    errgroup.Group
			mu       sync.Mutex
			readings []adapters.Reading
		)
		for _, want := range chunk {
			group.Go(func() error {
				reading, err := read(ctx, want)
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					readings = append(readings, reading)
				}
				return err
			})
		}
		failure := group.Wait()
		if len(readings) > 0 {
			failure = cmp.Or(yield(readings), failure)
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}
