package bedrock

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/eventstream"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
)

// receive looks at an answer before the SDK does, to which all but the form that it asked for is a damaged reply.
func receive(client *http.Client) wire.Doer {
	return func(request *http.Request) (*http.Response, error) {
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		reader := bufio.NewReader(response.Body) // the SDK reads a stream a few bytes at a time
		response.Body = struct {
			io.Reader
			io.Closer
		}{reader, response.Body}
		// A stream starts with the high byte of a frame's length. After an error here, the next read fails too.
		first, _ := reader.Peek(1)
		operation := path.Base(request.URL.Path)
		isStream := operation != "invoke" && len(first) == 1 && first[0] < '\t'
		if !isStream {
			payload, err := wire.Whole(response)
			if err != nil {
				return nil, err
			}
			if operation != "invoke" && gjson.GetBytes(payload, "stopReason").Str == "" {
				return nil, wire.Foreign("Converse reply", payload)
			}
		}
		if isStream {
			response.Body = &stitchedStream{source: response.Body, decoder: eventstream.NewDecoder(), encoder: eventstream.NewEncoder()}
		}
		if isStream != (operation == "converse-stream") {
			return nil, otherFormError{response}
		}
		return response, nil
	}
}

// An otherFormError holds a gateway's whole reply to a request for a stream, or the reverse.
type otherFormError struct{ response *http.Response }

func (otherFormError) Error() string { return "the reply is not in the form that was asked for" }

// replay is the option that gives the reply to a call, which then sends nothing.
func (e otherFormError) replay(options *bedrockruntime.Options) {
	options.HTTPClient = wire.Doer(func(*http.Request) (*http.Response, error) { return e.response, nil })
}

// failure turns an error of the SDK's into one of the model package's.
func failure(err error) error {
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return unsent.Err
	}
	if damaged, ok := errors.AsType[*smithy.DeserializationError](err); ok {
		return streamFailure(damaged.Err)
	}
	return err
}

// streamFailure is failure for an error that came while a reply was read.
func streamFailure(err error) error {
	if exception, ok := errors.AsType[smithy.APIError](err); ok {
		message := exception.ErrorMessage()
		if relayed, ok := exception.(*types.ModelStreamErrorException); ok {
			message = cmp.Or(message, aws.ToString(relayed.OriginalMessage))
		}
		status := map[string]int{"ValidationException": http.StatusBadRequest, "ThrottlingException": http.StatusTooManyRequests}
		return &model.ProviderError{Status: status[exception.ErrorCode()], Code: exception.ErrorCode(), Message: model.ParseError(0, []byte(message)).Message}
	}
	if err == nil || errors.Is(err, model.ErrTimeout) || errors.Is(err, model.ErrReplyTooLarge) || errors.Is(err, model.ErrCutShort) {
		return err
	}
	return fmt.Errorf("%w: %w", model.ErrCutShort, err)
}
