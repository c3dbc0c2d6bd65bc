//! The fields of each `!DI...` record, and the kinds of value that they take.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

/// Each line is a record's name and its fields. A field is `name:kind`, with `!` after one that is required.
///
/// Kinds: `n` a node or null, `N` a node, `s` a string, `b` a Boolean, `u8` to `u64` an unsigned number,
/// `i` a signed one, `m` a number or a node, `M` a signed 64-bit number or a node, and else the prefix of the
/// keywords that can stand for a number.
const RECORDS: &str = "\
DILocation line:u32 column:u16 scope:N! inlinedAt:n isImplicitCode:b atomGroup:u64 atomRank:u8
DIAssignID
GenericDINode tag:DW_TAG_! header:s operands:{
DISubrange count:M lowerBound:M upperBound:M stride:M
DIGenericSubrange count:M lowerBound:M upperBound:M stride:M
DISubrangeType name:s file:n line:u32 scope:n baseType:n size:m align:u32 flags:DIFlag lowerBound:m upperBound:m \
    stride:m bias:m
DIEnumerator name:s! value:i! isUnsigned:b
DIBasicType tag:DW_TAG_ name:s size:m align:u32 dataSize:u32 encoding:DW_ATE_ num_extra_inhabitants:u32 flags:DIFlag
DIFixedPointType tag:DW_TAG_ name:s size:m align:u32 encoding:DW_ATE_ flags:DIFlag kind:w factor:i numerator:i \
    denominator:i
DIStringType tag:DW_TAG_ name:s stringLength:n stringLengthExpression:n stringLocationExpression:n size:m \
    align:u32 encoding:DW_ATE_
DIDerivedType tag:DW_TAG_! name:s file:n line:u32 scope:n baseType:n! size:m align:u32 offset:m flags:DIFlag \
    extraData:n dwarfAddressSpace:u32 annotations:n ptrAuthKey:u8 ptrAuthIsAddressDiscriminated:b \
    ptrAuthExtraDiscriminator:u16 ptrAuthIsaPointer:b ptrAuthAuthenticatesNullValues:b
DICompositeType tag:DW_TAG_! name:s file:n line:u32 scope:n baseType:n size:m align:u32 offset:m flags:DIFlag \
    elements:n runtimeLang:DW_LANG_ enumKind:DW_APPLE_ENUM_KIND_ vtableHolder:n templateParams:n identifier:s \
    discriminator:n dataLocation:n associated:n allocated:n rank:m annotations:n num_extra_inhabitants:u32 \
    specification:n bitStride:n
DISubroutineType flags:DIFlag cc:DW_CC_ types:n!
DIFile filename:s! directory:s! checksumkind:CSK_ checksum:s source:s
DICompileUnit language:DW_LANG_ sourceLanguageName:DW_LNAME_ sourceLanguageVersion:u32 file:N! producer:s \
    isOptimized:b flags:s runtimeVersion:u32 splitDebugFilename:s emissionKind:w enums:n retainedTypes:n globals:n \
    imports:n macros:n dwoId:u64 splitDebugInlining:b debugInfoForProfiling:b nameTableKind:w rangesBaseAddress:b \
    sysroot:s sdk:s
DISubprogram scope:n name:s linkageName:s file:n line:u32 type:n isLocal:b isDefinition:b scopeLine:u32 \
    containingType:n virtuality:DW_VIRTUALITY_ virtualIndex:u32 thisAdjustment:i flags:DIFlag spFlags:DISPFlag \
    isOptimized:b unit:n templateParams:n declaration:n retainedNodes:n thrownTypes:n annotations:n \
    targetFuncName:s keyInstructions:b
DILexicalBlock scope:N! file:n line:u32 column:u16
DILexicalBlockFile scope:N! file:n discriminator:u32!
DICommonBlock scope:n! declaration:n name:s file:n line:u32
DINamespace scope:n! name:s exportSymbols:b
DIMacro type:DW_MACINFO_! line:u32 name:s! value:s
DIMacroFile type:DW_MACINFO_ line:u32 file:n! nodes:n
DIModule scope:n! name:s! configMacros:s includePath:s apinotes:s file:n line:u32 isDecl:b
DITemplateTypeParameter name:s type:n! defaulted:b
DITemplateValueParameter tag:DW_TAG_ name:s type:n defaulted:b value:n!
DIGlobalVariable name:s scope:n linkageName:s file:n line:u32 type:n isLocal:b isDefinition:b templateParams:n \
    declaration:n align:u32 annotations:n
DIGlobalVariableExpression var:n! expr:n!
DILocalVariable scope:N! name:s arg:u16 file:n line:u32 type:n flags:DIFlag align:u32 annotations:n
DILabel scope:N! name:s! file:n! line:u32! column:u16 isArtificial:b coroSuspendIdx:u32
DIObjCProperty name:s file:n line:u32 setter:s getter:s attributes:u32 type:n
DIImportedEntity tag:DW_TAG_! scope:n! entity:n file:n line:u32 name:s elements:n
DIExpression
DIArgList";

/// The families of keywords, but for the words that vendors have added to DWARF's. Any other family is known by
/// its prefix alone.
const KEYWORDS: &[(&str, &str)] = &[
    (
        "DW_TAG_",
        "access_declaration array_type atomic_type base_type call_site call_site_parameter catch_block class_template \
         class_type coarray_type common_block common_inclusion compile_unit condition const_type constant \
         dwarf_procedure dynamic_type entry_point enumeration_type enumerator file_type formal_parameter format_label \
         friend function_template generic_subrange immutable_type imported_declaration imported_module imported_unit \
         inheritance inlined_subroutine interface_type label lexical_block member module namelist namelist_item \
         namespace null packed_type partial_unit pointer_type ptr_to_member_type reference_type restrict_type \
         rvalue_reference_type set_type shared_type skeleton_unit string_type structure_type subprogram subrange_type \
         subroutine_type template_alias template_type_parameter template_value_parameter thrown_type try_block \
         type_unit typedef union_type unspecified_parameters unspecified_type variable variant variant_part \
         volatile_type with_stmt",
    ),
    (
        "DW_LANG_",
        "Ada83 Ada95 Ada2005 Ada2012 Assembly BLISS C C89 C99 C11 C17 C_plus_plus C_plus_plus_03 C_plus_plus_11 \
         C_plus_plus_14 C_plus_plus_17 C_plus_plus_20 C_sharp Cobol74 Cobol85 Crystal D Dylan Fortran77 Fortran90 \
         Fortran95 Fortran03 Fortran08 Fortran18 GLSL Go HIP HLSL Haskell Hylo Java Julia Kotlin Metal Mips_Assembler \
         Modula2 Modula3 Mojo Move OCaml ObjC ObjC_plus_plus OpenCL OpenCL_CPP PLI Pascal83 Python RenderScript Ruby \
         Rust SYCL Swift UPC Zig",
    ),
    (
        "DW_ATE_",
        "ASCII UCS UTF address boolean complex_float decimal_float edited float imaginary_float numeric_string \
         packed_decimal signed signed_char signed_fixed unsigned unsigned_char unsigned_fixed",
    ),
    (
        "DIFlag",
        "Zero Private Protected Public FwdDecl AppleBlock ReservedBit4 Virtual Artificial Explicit Prototyped \
         ObjcClassComplete ObjectPointer Vector StaticMember LValueReference RValueReference ExportSymbols \
         SingleInheritance MultipleInheritance VirtualInheritance IntroducedVirtual BitField NoReturn \
         TypePassByValue TypePassByReference EnumClass Thunk NonTrivial BigEndian LittleEndian AllCallsDescribed \
         IndirectVirtualBase NameIsSimplified",
    ),
    (
        "DISPFlag",
        "Zero Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive MainSubprogram Deleted ObjCDirect",
    ),
    ("CSK_", "MD5 SHA1 SHA256"),
    ("DW_VIRTUALITY_", "none virtual pure_virtual"),
    ("DW_MACINFO_", "define undef start_file end_file vendor_ext"),
    (
        "w",
        "NoDebug FullDebug LineTablesOnly DebugDirectivesOnly Default GNU None Apple Binary Decimal Rational",
    ),
];

pub struct Record {
    pub name: &'static str,
    pub fields: Vec<FieldRule>,
}

pub struct FieldRule {
    pub name: &'static str,
    pub(super) kind: &'static str,
    pub required: bool,
}

pub fn records() -> &'static [Record] {
    static PARSED: LazyLock<Vec<Record>> = LazyLock::new(|| RECORDS.lines().map(record).collect());
    &PARSED
}

fn record(line: &'static str) -> Record {
    let (name, fields) = line.split_once(' ').unwrap_or((line, ""));
    let rule = |(name, kind): (_, &'static str)| FieldRule {
        name,
        kind: kind.trim_end_matches('!'),
        required: kind.ends_with('!'),
    };
    Record { name, fields: fields.split(' ').filter_map(|field| field.split_once(':')).map(rule).collect() }
}

/// Whether `word` is a keyword of the family `kind`.
pub(super) fn is_keyword(kind: &str, word: &[u8]) -> bool {
    static FAMILIES: LazyLock<FxHashMap<&str, FxHashSet<&[u8]>>> = LazyLock::new(|| {
        KEYWORDS.iter().map(|(kind, words)| (*kind, words.split(' ').map(str::as_bytes).collect())).collect()
    });
    let rest = if kind == "w" { Some(word) } else { word.strip_prefix(kind.as_bytes()) };
    let is_vendors = |rest: &[u8]| {
        let capitals = rest.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        kind.starts_with("DW_") && capitals > 1 && rest.get(capitals) == Some(&b'_')
    };
    rest.is_some_and(|rest| FAMILIES.get(kind).is_none_or(|words| words.contains(rest)) || is_vendors(rest))
}
