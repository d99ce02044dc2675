// The command loop of both Go clients. tests/interop/harness/driver.py describes the lines.
// It is copied beside each client's own file for the build.

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
)

type object = map[string]any

type command struct {
	ID        int
	URL       string
	Binding   string
	Headers   map[string]string
	Operation string
	Params    json.RawMessage
}

var output sync.Mutex

func (c *command) emit(key string, value any) {
	output.Lock()
	defer output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(object{"id": c.ID, key: value}); err != nil {
		log.Fatal(err)
	}
}

// RoundTrip announces each request of the SDK, and adds the command's headers to it.
func (c *command) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	announced := object{"url": request.URL.String(), "version": nil, "rpcMethod": nil}
	if version := request.Header.Get("A2A-Version"); version != "" {
		announced["version"] = version
	}
	if request.ContentLength > 0 {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		var members object
		if err := json.Unmarshal(body, &members); err != nil {
			return nil, err
		}
		announced["rpcMethod"] = members["method"]
	}
	c.emit("request", announced)
	for name, value := range c.Headers {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// call reads the command's params as the type that an SDK method takes, and calls the method.
func call[P, R any](c *command, method func(context.Context, *P) (R, error)) (R, error) {
	return method(context.Background(), params[P](c))
}

func params[P any](c *command) *P {
	var parsed P
	if err := json.Unmarshal(c.Params, &parsed); err != nil {
		log.Fatal(err)
	}
	return &parsed
}

func (c *command) reply(value any, err error) error {
	if err == nil {
		c.emit("value", value)
	}
	return err
}

func identify(err error) string {
	for name, known := range knownErrors {
		if errors.Is(err, known) {
			return name
		}
	}
	return "error"
}

func main() {
	commands := json.NewDecoder(os.Stdin)
	for commands.More() {
		c := new(command)
		if err := commands.Decode(c); err != nil {
			log.Fatal(err)
		}
		go func() {
			if err := obey(c, &http.Client{Transport: c}); err != nil {
				c.emit("error", object{"identity": identify(err), "text": err.Error()})
			} else {
				c.emit("done", true)
			}
		}()
	}
}
