// Text generation: a conversation with its tokeniser, which keeps its model alive.
#include "inspect/inspect.h"
#include "llm/tokenizer.h"
#include "native/binding.h"

static const char CONVERSATION[] = "conversation";

typedef struct {
  PyObject *model_capsule;
  wick_tokenizer *tokenizer;
  wick_conversation *conversation;
  bool is_busy; // still true in the child of a fork during a reply, which then cannot be trusted
} talk;

static void close_talk(PyObject *capsule) {
  talk *t = PyCapsule_GetPointer(capsule, CONVERSATION);
  if (!t->is_busy) wick_conversation_close(t->conversation);
  wick_tokenizer_close(t->tokenizer);
  Py_DecRef(t->model_capsule);
  free(t);
}

typedef struct {
  talk *talk;
  const wick_program *program;
  const char *tokenizer_path;
  wick_conversation_options options;
} opening;

static void open_talk(wk_job *job, void *user) {
  const opening *o = user;
  wick_error *err = wk_job_error(job);
  wk_check(job, wick_tokenizer_open(o->tokenizer_path, &o->talk->tokenizer, err));
  wk_check(job,
           wick_conversation_open(o->program, o->talk->tokenizer, &o->options, &o->talk->conversation, err));
}

PyObject *wk_py_open_conversation(wk_job *job, PyObject *args) {
  opening o = {.options = {.size = sizeof o.options}};
  PyObject *model_capsule, *capsule;
  int is_chat;
  Py_ssize_t context, chunk;
  unsigned long long seed;
  wk_py_parse(job, args, "OyspznnK", &model_capsule, &o.tokenizer_path, &o.options.method, &is_chat,
              &o.options.system_prompt, &context, &chunk, &seed);
  const wk_py_model *model = wk_py_model_in(job, model_capsule);
  wick_method_options method_options = model->options;
  method_options.is_cancelled = NULL; // stopping between runs keeps the cache
  o.program = model->program;
  o.options.method_options = &method_options;
  o.options.chat = is_chat;
  o.options.context = (size_t)context;
  o.options.chunk = (size_t)chunk;
  o.options.seed = seed;
  o.talk = wk_py_new_capsule(job, CONVERSATION, sizeof(talk), close_talk, &capsule);
  o.talk->model_capsule = Py_NewRef(model_capsule);
  wk_py_without_gil(job, open_talk, &o);
  return capsule;
}

static void end_use(void *t) { ((talk *)t)->is_busy = false; }

// Waiting would not do: a reply that is being streamed may never be read to its end.
static talk *take_talk(wk_job *job, PyObject *capsule) {
  talk *t = wk_py_in_capsule(job, capsule, CONVERSATION);
  if (t->is_busy) wk_stop(job, WICK_BAD_INPUT, "the conversation is in the middle of another reply");
  t->is_busy = true;
  wk_defer(job, end_use, t);
  return t;
}

PyObject *wk_py_reset_conversation(wk_job *job, PyObject *args) {
  PyObject *capsule;
  wk_py_parse(job, args, "O", &capsule);
  wick_conversation_reset(take_talk(job, capsule)->conversation);
  return Py_None;
}

typedef struct {
  talk *talk;
  const char *prompt;
  Py_ssize_t length;
  wick_generate_options options;
  PyObject *listen;
  bool has_begun;
  const wick_reply *reply;
} generating;

// Returns whether the listener wants more.
static bool tell(const generating *g, const char *text, size_t length) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *answer = PyErr_Occurred() ? NULL : PyObject_CallFunction(g->listen, "s#", text, (Py_ssize_t)length);
  bool goes_on = answer == Py_True;
  wk_py_end_callback(answer);
  PyGILState_Release(gil);
  return goes_on;
}

static bool pass_token(void *user, int32_t token, const char *text, size_t length) {
  (void)token;
  generating *g = user;
  g->has_begun = true;
  return tell(g, text, length);
}

// A listener may give up during a long prompt too.
static bool is_cancelled(void *user) {
  const generating *g = user;
  return wk_py_is_interrupted(NULL) || (g->options.on_token && !g->has_begun && !tell(g, "", 0));
}

static void generate(wk_job *job, void *user) {
  generating *g = user;
  wk_check(job, wick_generate(g->talk->conversation, g->prompt, (size_t)g->length, &g->options, &g->reply,
                              wk_job_error(job)));
}

static const int32_t *read_stop_tokens(wk_job *job, const wick_tokenizer *tokenizer, PyObject *list) {
  int32_t *ids = WK_ARRAY(job, int32_t, PyList_Size(list));
  for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
    PyObject *token = PyList_GetItem(list, i);
    const char *name = PyUnicode_Check(token) ? wk_py_text(job, token) : NULL;
    if (!name)
      wk_py_check(job, PyArg_Parse(token, "i", &ids[i]));
    else if ((ids[i] = wk_token_named(tokenizer, wk_str_of(name))) == WK_NO_TOKEN)
      wk_stop(job, WICK_BAD_INPUT, "the stop token '%s' is not a token of the tokeniser", name);
  }
  return ids;
}

PyObject *wk_py_generate(wk_job *job, PyObject *args) {
  generating g = {.options = {.size = sizeof g.options, .is_cancelled = is_cancelled, .user = &g}};
  wick_generate_options *o = &g.options;
  PyObject *capsule, *stop_tokens;
  Py_ssize_t max_tokens, top_k;
  int ignores_stops;
  wk_py_parse(job, args, "Os#OndndO!p", &capsule, &g.prompt, &g.length, &g.listen, &max_tokens, &o->temperature,
              &top_k, &o->top_p, &PyList_Type, &stop_tokens, &ignores_stops);
  g.talk = take_talk(job, capsule);
  o->max_tokens = (size_t)max_tokens;
  o->top_k = (size_t)top_k;
  o->stop_tokens = read_stop_tokens(job, g.talk->tokenizer, stop_tokens);
  o->stop_token_count = (size_t)PyList_Size(stop_tokens);
  o->ignore_stop_tokens = ignores_stops;
  if (g.listen != Py_None) o->on_token = pass_token;
  wk_py_without_gil(job, generate, &g);
  return wk_py_str(job, wk_report_json(wk_report_reply(job, g.reply), false));
}
