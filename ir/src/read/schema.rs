//! The fields of each `!DI...` record, and the kinds of value that they take.

use std::sync::LazyLock;

/// Each line is a record's name and its fields. A field is `name:kind`, with `!` after one that is required.
///
/// Kinds: `n` a node or null, `N` a node, `s` a string, `b` a Boolean, `u8` to `u64` an unsigned number,
/// `i` a signed one, `m` a number or a node, and else the prefix of the keywords that can stand for a number.
const RECORDS: &str = "\
DILocation line:u32 column:u16 scope:N! inlinedAt:n isImplicitCode:b atomGroup:u64 atomRank:u8
DIAssignID
GenericDINode tag:DW_TAG_! header:s operands:{
DISubrange count:m lowerBound:m upperBound:m stride:m
DIGenericSubrange count:m lowerBound:m upperBound:m stride:m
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

/// The whole of each short family of keywords. DWARF's long families are known by their prefix alone.
const KEYWORDS: &[(&str, &str)] = &[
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
    let rest = if kind == "w" { Some(word) } else { word.strip_prefix(kind.as_bytes()) };
    let family = KEYWORDS.iter().find(|(prefix, _)| *prefix == kind);
    rest.is_some_and(|rest| {
        family.is_none_or(|(_, words)| words.split(' ').any(|known| known.as_bytes() == rest))
    })
}
