// What the grammar cannot say by itself: the kind of a statement, its end, and the pairing of blocks.
//
// The dialect is not known here, so `@` and `;` are judged by what stands around them. The open blocks
// are kept on a stack. A closing word with no opening is a plain directive, and one that belongs to an
// outer block first ends the inner ones with `UNCLOSED`, so no text makes an error node.

#include <string.h>

#include "tree_sitter/alloc.h"
#include "tree_sitter/parser.h"

enum Token {
    COMMENT, STRING, LABEL_NAME, SYMBOL_NAME, MNEMONIC, DIRECTIVE_NAME, PREPROCESSOR_NAME,
    MACRO_WORD, REPEAT_WORD, IF_WORD, ELSE_WORD, END_WORD,
    PREPROCESSOR_IF_WORD, PREPROCESSOR_ELSE_WORD, PREPROCESSOR_END_WORD,
    UNCLOSED, STATEMENT_END, LINE_END, SEPARATOR, STRAY,
};

enum { MAX_DEPTH = 255, MAX_WORD = 24, MAX_LOOKAHEAD = 200 };

// Each open block, as the token that opened it.
typedef struct {
    unsigned depth;
    char open[MAX_DEPTH];
    // Whether any token has been read. Asking for the column would cost the length of the line.
    bool started;
} Blocks;

// A word in lower case between two spaces, so that `strstr` finds it in a list.
typedef struct {
    unsigned length;
    char text[MAX_WORD + 3];
} Word;

static const struct {
    const char *words;
    enum Token token, block;
} BLOCK_WORDS[] = {
    {" .macro ", MACRO_WORD, MACRO_WORD},
    {" .endm .endmacro ", END_WORD, MACRO_WORD},
    {" .rept .rep .irp .irpc .irep .irepc ", REPEAT_WORD, REPEAT_WORD},
    {" .endr ", END_WORD, REPEAT_WORD},
    {" .if .ifb .ifnb .ifc .ifnc .ifdef .ifndef .ifnotdef .ifeq .ifne .ifeqs .ifnes .ifge .ifgt .ifle .iflt ",
     IF_WORD, IF_WORD},
    {" .else .elseif ", ELSE_WORD, IF_WORD},
    {" .endif ", END_WORD, IF_WORD},
    {" #if #ifdef #ifndef ", PREPROCESSOR_IF_WORD, PREPROCESSOR_IF_WORD},
    {" #else #elif #elifdef #elifndef ", PREPROCESSOR_ELSE_WORD, PREPROCESSOR_IF_WORD},
    {" #endif ", PREPROCESSOR_END_WORD, PREPROCESSOR_IF_WORD},
};

static const char PREPROCESSOR_WORDS[] =
    " #if #ifdef #ifndef #else #elif #elifdef #elifndef #endif #define #undef #include #include_next #import"
    " #error #warning #line #pragma ";

// What follows `@` in `.type` and `.section`, where it starts no comment.
static const char TYPE_WORDS[] =
    " function object notype common tls_object gnu_indirect_function gnu_unique_object progbits nobits note"
    " init_array fini_array preinit_array unwind except ";

static bool is_blank(int32_t c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
static bool is_letter(int32_t c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
static bool is_digit(int32_t c) { return c >= '0' && c <= '9'; }
static bool is_name(int32_t c) { return is_letter(c) || is_digit(c) || c == '.' || c == '$' || c > 0xa0; }
static bool at_line_end(TSLexer *in) { return in->lookahead == '\n' || in->lookahead == '\r' || in->eof(in); }
static bool is_among(const Word *word, const char *list) { return word->length && strstr(list, word->text); }

static void advance(TSLexer *in) { in->advance(in, false); }

static bool take(TSLexer *in, int32_t c) {
    if (in->lookahead != c) return false;
    advance(in);
    return true;
}

static bool take_blanks(TSLexer *in) {
    bool any = is_blank(in->lookahead);
    while (is_blank(in->lookahead)) advance(in);
    return any;
}

// Gives a token that ends at the last mark.
static bool marked(TSLexer *in, enum Token token) {
    in->result_symbol = token;
    return true;
}

// Gives a token that ends here.
static bool ending(TSLexer *in, enum Token token) {
    in->mark_end(in);
    return marked(in, token);
}

static void push(Word *word, int32_t c) {
    if (word->length == MAX_WORD) return;
    word->text[0] = ' ';
    word->text[++word->length] = c > 0x7f ? '?' : c >= 'A' && c <= 'Z' ? c + 32 : c;
    word->text[word->length + 1] = ' ';
}

static Word take_word(TSLexer *in, Word word) {
    for (; is_name(in->lookahead); advance(in)) push(&word, in->lookahead);
    return word;
}

static void take_string(TSLexer *in) {
    advance(in);
    while (!at_line_end(in) && !take(in, '"')) {
        if (take(in, '\\')) take(in, '\r');
        advance(in);
    }
}

// From after the `/*`.
static void take_block_comment(TSLexer *in) {
    while (!in->eof(in)) {
        if (!take(in, '*')) advance(in);
        else if (take(in, '/')) return;
    }
}

static bool line_comment(TSLexer *in) {
    while (!at_line_end(in)) advance(in);
    return ending(in, COMMENT);
}

// From after a `;` with a blank before it: whether code follows, and not one of Apple's comments.
static bool code_follows(TSLexer *in) {
    take_blanks(in);
    if (at_line_end(in) || in->lookahead == '\\' || in->lookahead == '.' || in->lookahead == '/') return true;
    if (!take_word(in, (Word){0}).length) return false;
    if (take(in, ':')) return take_blanks(in), at_line_end(in);
    take_blanks(in);
    if (in->lookahead == '{' || in->lookahead == '\\') return true;
    take_word(in, (Word){0});
    return in->lookahead == ',' || in->lookahead == ';';
}

// Among operands: the statement's end, which is empty and comes before any comment.
static bool end_of_statement(TSLexer *in, enum Token end, bool spaced) {
    if (at_line_end(in) || (end == STATEMENT_END && in->lookahead == ';')) return marked(in, end);
    if (end == STATEMENT_END && take(in, '@')) {
        if (!is_letter(in->lookahead)) return marked(in, end);
        Word word = take_word(in, (Word){0});
        return spaced && !is_among(&word, TYPE_WORDS) && marked(in, end);
    }
    if (!take(in, '/')) return false;
    if (take(in, '/')) return marked(in, end);
    if (!take(in, '*')) return false;
    take_block_comment(in);
    return at_line_end(in) ? marked(in, end) : ending(in, COMMENT);
}

// Classifies `word`, which ends here, if it opens, continues or closes a block. `plain` is the fallback.
static bool block_word(Blocks *blocks, TSLexer *in, const Word *word, enum Token plain) {
    for (unsigned row = 0; row < sizeof BLOCK_WORDS / sizeof *BLOCK_WORDS; row++) {
        if (!is_among(word, BLOCK_WORDS[row].words)) continue;
        enum Token token = BLOCK_WORDS[row].token, block = BLOCK_WORDS[row].block;
        if (token == block) {
            if (blocks->depth == MAX_DEPTH) break;
            blocks->open[blocks->depth++] = block;
        } else if (!memchr(blocks->open, block, blocks->depth)) {
            break;
        } else if (blocks->open[blocks->depth - 1] != (char)block) {
            blocks->depth--;
            return marked(in, UNCLOSED);
        } else if (token == END_WORD || token == PREPROCESSOR_END_WORD) {
            blocks->depth--;
        }
        return ending(in, token);
    }
    return ending(in, plain);
}

static bool preprocessor_line(Blocks *blocks, TSLexer *in) {
    take_blanks(in);
    Word word = {0};
    push(&word, '#');
    // Read as a directive, `# If x is zero` would swallow the file. Directives are in lower case.
    bool lower = in->lookahead >= 'a';
    word = take_word(in, word);
    if (!lower || !is_among(&word, PREPROCESSOR_WORDS)) return line_comment(in);
    return block_word(blocks, in, &word, PREPROCESSOR_NAME);
}

// From the `(` of `L(name):`.
static bool closes_before_colon(TSLexer *in) {
    for (int depth = 0, count = 0; count < MAX_LOOKAHEAD && !at_line_end(in); count++) {
        depth += (in->lookahead == '(') - (in->lookahead == ')');
        advance(in);
        if (depth == 0) return in->lookahead == ':';
    }
    return false;
}

// A statement's first word, which a macro's parameters may be part of: `b.\cond`, `\name\()_end`.
static bool first_word(Blocks *blocks, TSLexer *in) {
    Word word = take_word(in, (Word){0});
    while (take(in, '\\')) {
        if (!word.length && (is_blank(in->lookahead) || at_line_end(in))) return false;
        push(&word, '\\');
        if (take(in, '(')) take(in, ')');
        else if (!take(in, '@')) take(in, '+');
        word = take_word(in, word);
    }
    if (!word.length) return false;
    if (in->lookahead == ':') return ending(in, LABEL_NAME);

    enum Token plain = word.text[1] == '.' ? DIRECTIVE_NAME : MNEMONIC;
    if (plain == MNEMONIC) ending(in, plain);
    else if (block_word(blocks, in, &word, plain) && in->result_symbol != plain) return true;

    if (in->lookahead == '(') return closes_before_colon(in) ? ending(in, LABEL_NAME) : true;
    take_blanks(in);
    if (in->lookahead == '=') return marked(in, SYMBOL_NAME);
    if (take(in, ':')) return is_letter(in->lookahead) || marked(in, LABEL_NAME);
    Word next = take_word(in, (Word){0});
    return plain == MNEMONIC && is_among(&next, " .req .dn .qn ") ? marked(in, SYMBOL_NAME) : true;
}

static bool start_of_statement(Blocks *blocks, TSLexer *in, bool spaced, bool new_line) {
    if (in->eof(in)) return blocks->depth && (blocks->depth--, marked(in, UNCLOSED));
    if (take(in, '#')) return preprocessor_line(blocks, in);
    if (take(in, '@')) return line_comment(in);
    if (take(in, '/')) {
        if (take(in, '*')) return take_block_comment(in), ending(in, COMMENT);
        return take(in, '/') && line_comment(in);
    }
    if (in->lookahead != ';') return first_word(blocks, in);
    if (new_line) return line_comment(in);
    advance(in);
    ending(in, SEPARATOR);
    return !spaced || code_follows(in) || line_comment(in);
}

bool tree_sitter_addend_asm_external_scanner_scan(void *payload, TSLexer *in, const bool *valid) {
    Blocks *blocks = payload;
    bool starts = valid[MNEMONIC], spaced = false, new_line = !blocks->started;
    blocks->started = true;
    in->mark_end(in);
    while (is_blank(in->lookahead) || (starts && at_line_end(in) && !in->eof(in))) {
        new_line |= !is_blank(in->lookahead);
        spaced = true;
        in->advance(in, true);
    }
    if (in->lookahead == '"' && valid[STRING]) {
        take_string(in);
        return ending(in, starts && in->lookahead == ':' ? LABEL_NAME : STRING);
    }
    // A null, or a byte that is not UTF-8, which the grammar's patterns cannot match.
    if (in->lookahead <= 0 && !in->eof(in) && valid[STRAY]) return advance(in), ending(in, STRAY);
    if (starts) return start_of_statement(blocks, in, spaced, new_line);
    enum Token end = valid[LINE_END] ? LINE_END : STATEMENT_END;
    return valid[end] && end_of_statement(in, end, spaced);
}

void *tree_sitter_addend_asm_external_scanner_create(void) { return ts_calloc(1, sizeof(Blocks)); }

void tree_sitter_addend_asm_external_scanner_destroy(void *blocks) { ts_free(blocks); }

unsigned tree_sitter_addend_asm_external_scanner_serialize(void *payload, char *buffer) {
    const Blocks *blocks = payload;
    memcpy(buffer, blocks->open, blocks->depth);
    buffer[blocks->depth] = blocks->started;
    return blocks->depth + 1;
}

void tree_sitter_addend_asm_external_scanner_deserialize(void *payload, const char *buffer, unsigned length) {
    Blocks *blocks = payload;
    blocks->depth = length ? length - 1 : 0;
    blocks->started = length && buffer[blocks->depth];
    if (length) memcpy(blocks->open, buffer, blocks->depth);
}
